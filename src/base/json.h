/*
 * A streaming JSON emitter. Its output is valid UTF-8 whatever bytes it is given.
 *
 * `key` is NULL for the top-level value and inside arrays. Closing the top-level value ends the
 * line. Write errors stick to the stream, for the caller to find with fflush() and ferror().
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

struct json {
    FILE *stream;
    bool indent;
    unsigned depth;
    bool after_value;
};

void json_begin_object(struct json *json, const char *key);
void json_end_object(struct json *json);
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);

void json_put_null(struct json *json, const char *key);
void json_put_bool(struct json *json, const char *key, bool value);
void json_put_number(struct json *json, const char *key, intmax_t value);
/* NULL becomes null, and each byte that is not UTF-8 becomes U+FFFD. */
void json_put_string(struct json *json, const char *key, const char *value);
/* As json_put_string, and a path that is not UTF-8 also gets its exact bytes in KEY_base64. */
void json_put_path(struct json *json, const char *key, const char *path);
/* The permission bits as a string, such as "0644". */
void json_put_mode(struct json *json, const char *key, mode_t mode);
