#include "base/parse.h"

#include "base/memory.h"

#include <bsd/stdlib.h>
#include <bsd/unistd.h>
#include <ctype.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>

static const char decimal_digits[] = "0123456789";

bool parse_number(const char *text, long long max, long long *number)
{
    const char *problem = NULL;
    const long long value = strtonum(text, 0, max, &problem);
    if (problem != NULL || !isdigit((unsigned char)text[0]))
        return false;
    *number = value;
    return true;
}

/* expand_number(3) would take "-1", "010" as octal, and "1Mxyz". */
bool parse_size(const char *text, off_t *size)
{
    static const char units[] = "KMGTPE";
    const size_t digits = strspn(text, decimal_digits);
    const char *suffix = text + digits;
    const char *unit = *suffix != '\0' ? strchr(units, toupper((unsigned char)*suffix)) : NULL;
    int shift = 0;
    if (unit != NULL) {
        shift = 10 * (int)(unit - units + 1);
        suffix += strcasecmp(suffix + 1, "iB") == 0 ? 2 : 1;
    }
    if (*suffix != '\0' && strcasecmp(suffix, "B") != 0)
        return false;

    AUTO_FREE char *number = copy_string(text);
    number[digits] = '\0';
    long long count = 0;
    if (!parse_number(number, INT64_MAX >> shift, &count))
        return false;
    *size = (off_t)count << shift;
    return true;
}

bool parse_seconds(const char *text, double *seconds)
{
    char *end = NULL;
    const double value = strtod(text, &end);
    if (end == text || *end != '\0' || text[strspn(text, "0123456789.")] != '\0')
        return false;
    *seconds = value;
    return true;
}

/* [ugoa]*([-+=][rwxXstugo]*)+, joined by commas: setmode(3) lets some malformed ends through. */
static bool is_symbolic_mode(const char *text)
{
    do {
        text += strspn(text, "ugoa");
        if (strspn(text, "-+=") == 0)
            return false;
        text += strspn(text, "-+=rwxXstugo");
    } while (*text++ == ',');
    return text[-1] == '\0';
}

bool parse_mode(const char *text, mode_t base, mode_t mask, mode_t *mode)
{
    if (isdigit((unsigned char)text[0])) {
        char *end = NULL;
        const unsigned long octal = strtoul(text, &end, 8);
        *mode = (mode_t)octal;
        return *end == '\0' && octal <= ALLPERMS;
    }
    if (!is_symbolic_mode(text))
        return false;

    /* setmode(3) takes its mask from the process. */
    const mode_t saved = umask(mask);
    AUTO_FREE void *change = setmode(text);
    umask(saved);
    if (change != NULL)
        *mode = getmode(change, base) & ALLPERMS;
    return change != NULL;
}
