#include "base/text.h"

#include <ctype.h>
#include <nettle/base16.h>
#include <nettle/base64.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *text_vformat(const char *format, va_list arguments)
{
    char *text = NULL;
    if (vasprintf(&text, format, arguments) < 0)
        memory_exhausted();
    return text;
}

char *text_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    return text;
}

void text_append(char **text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *tail = text_vformat(format, arguments);
    va_end(arguments);

    const size_t length = *text != NULL ? strlen(*text) : 0;
    const size_t added = strlen(tail) + 1;
    *text = resize(*text, length + added, 1);
    memcpy(*text + length, tail, added);
}

int text_order(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void strings_free(char **strings, size_t count)
{
    while (count > 0)
        free(strings[--count]);
    free(strings);
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

void text_lower(char *text)
{
    for (; *text != '\0'; text++)
        *text = (char)tolower((unsigned char)*text);
}

char *path_join(const char *directory, const char *name)
{
    const size_t length = strlen(directory);
    char *path = resize(NULL, length + strlen(name) + 2, 1);
    char *end = mempcpy(path, directory, length);
    if (length > 0 && end[-1] != '/')
        *end++ = '/';
    memcpy(end, name, strlen(name) + 1);
    return path;
}

size_t utf8_length(const char *text)
{
    const unsigned char *byte = (const unsigned char *)text;
    if (byte[0] < 0x80)
        return 1;
    if (byte[0] < 0xc2 || byte[0] > 0xf4)
        return 0;

    /* The range of the second byte rules out overlong forms, surrogates and too large values. */
    const unsigned low = byte[0] == 0xe0 ? 0xa0 : byte[0] == 0xf0 ? 0x90 : 0x80;
    const unsigned high = byte[0] == 0xed ? 0x9f : byte[0] == 0xf4 ? 0x8f : 0xbf;
    if (byte[1] < low || byte[1] > high)
        return 0;

    const size_t length = byte[0] < 0xe0 ? 2 : byte[0] < 0xf0 ? 3 : 4;
    for (size_t i = 2; i < length; i++)
        if ((byte[i] & 0xc0) != 0x80)
            return 0;
    return length;
}

bool utf8_valid(const char *text)
{
    for (size_t length = 0; *text != '\0'; text += length) {
        length = utf8_length(text);
        if (length == 0)
            return false;
    }
    return true;
}

/* C0, DEL and C1, which terminals obey, and what breaks a line or reorders it in Unicode. */
static bool is_control(const char *character)
{
    const unsigned char *byte = (const unsigned char *)character;
    if (byte[0] == 0xe2) /* U+2028 to U+202E, and U+2066 to U+2069 */
        return (byte[1] == 0x80 && byte[2] >= 0xa8 && byte[2] <= 0xae) ||
               (byte[1] == 0x81 && byte[2] >= 0xa6 && byte[2] <= 0xa9);
    return byte[0] < 0x20 || byte[0] == 0x7f || (byte[0] == 0xc2 && byte[1] < 0xa0);
}

/* Not with vis(3), which asks the locale: with musl it lets bytes above 127 through. */
static char *put_escaped(char *end, unsigned char byte)
{
    *end++ = '\\';
    if (byte >= '\a' && byte <= '\r')
        *end++ = "abtnvfr"[byte - '\a'];
    else
        for (int shift = 6; shift >= 0; shift -= 3)
            *end++ = (char)('0' + (byte >> shift & 7));
    return end;
}

char *text_escape(const char *text)
{
    char *escaped = resize(NULL, strlen(text) + 1, sizeof "\\377");
    char *end = escaped;
    while (*text != '\0') {
        const size_t length = utf8_length(text);
        if (length == 0 || is_control(text)) {
            end = put_escaped(end, (unsigned char)*text++);
        } else {
            end = mempcpy(end, text, length);
            text += length;
        }
    }
    *end = '\0';
    return escaped;
}

char *text_base64(const char *text)
{
    const size_t length = strlen(text);
    const size_t encoded_length = BASE64_ENCODE_RAW_LENGTH(length);
    char *encoded = resize(NULL, encoded_length + 1, 1);
    base64_encode_raw(encoded, length, (const uint8_t *)text);
    encoded[encoded_length] = '\0';
    return encoded;
}

void text_hex(char *out, const void *bytes, size_t size)
{
    base16_encode_update(out, size, bytes);
    out[BASE16_ENCODE_LENGTH(size)] = '\0';
}
