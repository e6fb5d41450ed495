/*
 * Strings: building them, and making arbitrary bytes safe to show. Results are the caller's to
 * free.
 */
#pragma once

#include "base/memory.h"

#include <stdarg.h>
#include <stdbool.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

MUST_USE PRINTF_LIKE(1, 2) char *text_format(const char *format, ...);
MUST_USE PRINTF_LIKE(1, 0) char *text_vformat(const char *format, va_list arguments);
/* Extends *text, which may be NULL. */
PRINTF_LIKE(2, 3) void text_append(char **text, const char *format, ...);

/* For qsort(3) and bsearch(3) over an array of strings. */
int text_order(const void *a, const void *b);
/* Frees an array of strings, with each of them. */
void strings_free(char **strings, size_t count);
bool text_starts_with(const char *text, const char *prefix);
/* Changes ASCII capitals, in place. */
void text_lower(char *text);

/* "directory/name", with no doubled slash. */
MUST_USE char *path_join(const char *directory, const char *name);

/* The length of the well-formed UTF-8 character that starts `text`, or 0 if there is none. */
size_t utf8_length(const char *text);
bool utf8_valid(const char *text);

/* One printable line: control characters and bad bytes become C escapes; other UTF-8 stays. */
MUST_USE char *text_escape(const char *text);
MUST_USE char *text_base64(const char *text);
/* Writes 2 * size digits and a NUL. */
void text_hex(char *out, const void *bytes, size_t size);
