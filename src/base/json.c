#include "base/json.h"

#include "base/text.h"

#include <sys/stat.h>

static void new_line(const struct json *json)
{
    if (json->indent)
        (void)fprintf(json->stream, "\n%*s", (int)json->depth * 2, "");
}

static void begin_value(struct json *json, const char *key)
{
    if (json->depth > 0) {
        if (json->after_value)
            (void)fputc(',', json->stream);
        new_line(json);
    }
    if (key != NULL)
        (void)fprintf(json->stream, json->indent ? "\"%s\": " : "\"%s\":", key);
    json->after_value = true;
}

static void begin_container(struct json *json, const char *key, char bracket)
{
    begin_value(json, key);
    (void)fputc(bracket, json->stream);
    json->depth++;
    json->after_value = false;
}

static void end_container(struct json *json, char bracket)
{
    json->depth--;
    if (json->after_value)
        new_line(json);
    (void)fputc(bracket, json->stream);
    if (json->depth == 0)
        (void)fputc('\n', json->stream);
    json->after_value = true;
}

void json_begin_object(struct json *json, const char *key)
{
    begin_container(json, key, '{');
}

void json_end_object(struct json *json)
{
    end_container(json, '}');
}

void json_begin_array(struct json *json, const char *key)
{
    begin_container(json, key, '[');
}

void json_end_array(struct json *json)
{
    end_container(json, ']');
}

void json_put_null(struct json *json, const char *key)
{
    begin_value(json, key);
    (void)fputs("null", json->stream);
}

void json_put_bool(struct json *json, const char *key, bool value)
{
    begin_value(json, key);
    (void)fputs(value ? "true" : "false", json->stream);
}

void json_put_number(struct json *json, const char *key, intmax_t value)
{
    begin_value(json, key);
    (void)fprintf(json->stream, "%jd", value);
}

void json_put_string(struct json *json, const char *key, const char *value)
{
    if (value == NULL) {
        json_put_null(json, key);
        return;
    }
    begin_value(json, key);
    (void)fputc('"', json->stream);
    while (*value != '\0') {
        const unsigned char byte = (unsigned char)*value;
        const size_t length = utf8_length(value);
        if (length == 0)
            (void)fputs("\xef\xbf\xbd", json->stream);
        else if (byte == '"' || byte == '\\')
            (void)fprintf(json->stream, "\\%c", byte);
        else if (byte < 0x20 || byte == 0x7f)
            (void)fprintf(json->stream, "\\u%04x", byte);
        else
            (void)fwrite_unlocked(value, 1, length, json->stream);
        value += length > 0 ? length : 1;
    }
    (void)fputc('"', json->stream);
}

void json_put_path(struct json *json, const char *key, const char *path)
{
    json_put_string(json, key, path);
    if (path != NULL && !utf8_valid(path)) {
        AUTO_FREE char *base64_key = text_format("%s_base64", key);
        AUTO_FREE char *exact = text_base64(path);
        json_put_string(json, base64_key, exact);
    }
}

void json_put_mode(struct json *json, const char *key, mode_t mode)
{
    begin_value(json, key);
    (void)fprintf(json->stream, "\"%04o\"", mode & ALLPERMS);
}
