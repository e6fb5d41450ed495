/* Numbers as users type them. Each parser takes the whole text or returns false. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Decimal digits only, from 0 to `max`. */
bool parse_number(const char *text, long long max, long long *number);
/* "4096", "64K", "10MiB": every unit is a power of 1024. */
bool parse_size(const char *text, off_t *size);
/* "60", "0.5". */
bool parse_seconds(const char *text, double *seconds);
