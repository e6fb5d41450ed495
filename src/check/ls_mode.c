#include "check/ls_mode.h"

#include <string.h>
#include <sys/stat.h>

enum {
    LETTERS = 9
};

bool parse_ls_mode(const char *text, mode_t *mode)
{
    static const char plain[] = "rwxrwxrwx";
    static const char *const specials[] = {"sS", "sS", "tT"};
    size_t length = strlen(text);
    if (length > LETTERS && strchr("+.@", text[length - 1]) != NULL)
        length--;
    if (length == LETTERS + 1 && strchr("-dlpscb", text[0]) != NULL)
        text++;
    else if (length != LETTERS)
        return false;

    mode_t bits = 0;
    for (unsigned i = 0; i < LETTERS; i++) {
        const char *special = specials[i / 3];
        const bool is_special = plain[i] == 'x' && strchr(special, text[i]) != NULL;
        if (is_special)
            bits |= (mode_t)S_ISUID >> i / 3;
        if (text[i] == plain[i] || (is_special && text[i] == special[0]))
            bits |= (mode_t)S_IRUSR >> i;
        else if (text[i] != '-' && !is_special)
            return false;
    }
    *mode = bits;
    return true;
}
