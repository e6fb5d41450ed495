#include "base/parse.h"

#include "base/memory.h"

#include <bsd/stdlib.h>
#include <ctype.h>
#include <stdint.h>
#include <string.h>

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
