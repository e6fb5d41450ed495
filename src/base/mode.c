/* setmode(3) is no substitute: it disagrees with chmod about X, t and copied classes. */
#include "base/mode.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    ANY_READ = 0444,
    ANY_WRITE = 0222,
    ANY_EXECUTE = 0111
};

static bool is_one_of(char letter, const char *letters)
{
    return letter != '\0' && strchr(letters, letter) != NULL;
}

/* Reads the octal number at `*text`, and steps over it. */
static bool take_octal(const char **text, mode_t *bits)
{
    if (!is_one_of(**text, "01234567"))
        return false;
    char *end = NULL;
    const unsigned long number = strtoul(*text, &end, 8);
    *text = end;
    *bits = (mode_t)number;
    return number <= ALLPERMS;
}

static mode_t bits_of_class(char letter)
{
    switch (letter) {
    case 'u':
        return S_ISUID | S_IRWXU;
    case 'g':
        return S_ISGID | S_IRWXG;
    case 'o':
        return S_ISVTX | S_IRWXO;
    default:
        return ALLPERMS;
    }
}

/* Every bit of `kind`, if `bits` has one of them. */
static mode_t spread(mode_t bits, mode_t kind)
{
    return (bits & kind) != 0 ? kind : 0;
}

/* What a letter after an operator stands for, in all three classes. */
static mode_t bits_of_permission(char letter, mode_t current)
{
    switch (letter) {
    case 'r':
        return ANY_READ;
    case 'w':
        return ANY_WRITE;
    case 'x':
        return ANY_EXECUTE;
    case 'X':
        return S_ISDIR(current) ? ANY_EXECUTE : spread(current, ANY_EXECUTE);
    case 's':
        return S_ISUID | S_ISGID;
    case 't':
        return S_ISVTX;
    default: {
        const mode_t copied = current & bits_of_class(letter);
        return spread(copied, ANY_READ) | spread(copied, ANY_WRITE) | spread(copied, ANY_EXECUTE);
    }
    }
}

/* Reads one class to copy, or any number of permissions, and steps over that. */
static mode_t take_permissions(const char **text, mode_t current)
{
    if (is_one_of(**text, "ugo"))
        return bits_of_permission(*(*text)++, current);
    mode_t bits = 0;
    while (is_one_of(**text, "rwxXst"))
        bits |= bits_of_permission(*(*text)++, current);
    return bits;
}

/* `scope` is what "=" clears. */
static mode_t operate(mode_t current, char operation, mode_t bits, mode_t scope)
{
    if (operation == '=')
        current &= ~scope;
    return operation == '-' ? current & ~bits : current | bits;
}

/* Applies one clause, such as "go-w+X" or "+111", to `*current`, and steps over it. */
static bool apply_clause(const char **text, mode_t mask, mode_t *current)
{
    mode_t named = 0;
    while (is_one_of(**text, "ugoa"))
        named |= bits_of_class(*(*text)++);
    if (!is_one_of(**text, "-+="))
        return false;

    const mode_t scope = named != 0 ? named : ALLPERMS;
    const mode_t reach = named != 0 ? named : ~mask;
    while (is_one_of(**text, "-+=")) {
        const char operation = *(*text)++;
        if (is_one_of(**text, "01234567")) {
            mode_t bits = 0;
            if (named != 0 || !take_octal(text, &bits))
                return false;
            *current = operate(*current, operation, bits, scope);
            break;
        }
        do {
            const mode_t bits = take_permissions(text, *current) & reach;
            *current = operate(*current, operation, bits, scope);
        } while (is_one_of(**text, "rwxXstugo"));
    }
    return true;
}

static bool apply_clauses(const char **text, mode_t mask, mode_t *current)
{
    while (apply_clause(text, mask, current)) {
        if (**text != ',')
            return true;
        ++*text;
    }
    return false;
}

bool parse_mode(const char *text, mode_t base, mode_t mask, mode_t *mode)
{
    mode_t current = base;
    const bool understood = is_one_of(*text, "01234567") ? take_octal(&text, &current)
                                                         : apply_clauses(&text, mask, &current);
    if (!understood || *text != '\0')
        return false;
    *mode = current & ALLPERMS;
    return true;
}

bool mode_departs_from_chmod(const char *text)
{
    for (const char *at = text; (at = strpbrk(at, "-+=")) != NULL;) {
        const size_t length = strspn(++at, "rwxXstugo");
        if (length > 1 && strcspn(at, "ugo") < length)
            return true;
    }
    return false;
}

bool parse_ls_mode(const char *text, mode_t *mode)
{
    enum {
        LETTERS = 9
    };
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
