#include "check/policy.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static const char blanks[] = " \t";

/* One blank-delimited word, in two spellings. */
struct word {
    char *text;
    char *pattern; /* what was quoted is escaped */
    bool quoted, has_wildcard;
};

static void word_release(struct word *word)
{
    free(word->text);
    free(word->pattern);
}

/* What word processors put for a space or a quote would silently become part of a name. */
static bool refuse_lookalike(const char *text, bool starts_word, struct error *error)
{
    if (text_starts_with(text, "\u00a0"))
        return fail(error, ERROR_USAGE, 0, "a no-break space: use a plain one, or quote it");
    if (starts_word && (*text == '\'' || text_starts_with(text, "\u2018") ||
                        text_starts_with(text, "\u201c") || text_starts_with(text, "\u201e")))
        return fail(error, ERROR_USAGE, 0, "only straight double quotes (\") can quote");
    return true;
}

static bool read_word(const char **cursor, struct word *word, struct error *error)
{
    const char *start = *cursor;
    const size_t size = strlen(start) + 1;
    char *text = word->text = resize(NULL, size, 1);
    char *pattern = word->pattern = resize(NULL, size, 2);
    bool in_quotes = false;

    const char *next = start;
    for (; *next != '\0' && (in_quotes || strchr(blanks, *next) == NULL); next++) {
        if (*next == '"') {
            in_quotes = !in_quotes;
            word->quoted = true;
            continue;
        }
        if (!in_quotes && !refuse_lookalike(next, next == start || next[-1] == '=', error))
            return false;
        if (in_quotes && *next == '\\' && *++next != '"' && *next != '\\')
            return fail(error, ERROR_USAGE, 0, "inside quotes, write a backslash as \\\\");

        if (in_quotes && strchr("*?[\\", *next) != NULL)
            *pattern++ = '\\';
        word->has_wildcard |= !in_quotes && strchr("*?[", *next) != NULL;
        *text++ = *pattern++ = *next;
    }
    *text = *pattern = '\0';
    *cursor = next;
    return !in_quotes || fail(error, ERROR_USAGE, 0, "a quote is not closed");
}

static void add_keyword(struct policy_line *line, const char *text)
{
    struct policy_keyword keyword = {copy_string(text), NULL};
    keyword.value = strchr(keyword.name, '=');
    if (keyword.value != NULL)
        *keyword.value++ = '\0';
    text_lower(keyword.name);
    line->keywords = resize(line->keywords, line->keyword_count + 1, sizeof keyword);
    line->keywords[line->keyword_count++] = keyword;
}

static bool parse_line(const char *text, struct policy_line *line, struct error *error)
{
    for (text += strspn(text, blanks); *text != '\0' && *text != '#';
         text += strspn(text, blanks)) {
        AUTO(word_release) struct word word = {0};
        if (!read_word(&text, &word, error))
            return false;
        if (line->path != NULL) {
            add_keyword(line, word.text);
            continue;
        }
        if (word.text[0] == '\0')
            return fail(error, ERROR_USAGE, 0, "the path is empty");
        line->path = TAKE(word.text);
        line->pattern = word.has_wildcard ? TAKE(word.pattern) : NULL;
        line->quoted = word.quoted;
    }
    return true;
}

static bool refuse_binary(const char *text, size_t length, struct error *error)
{
    if (memchr(text, '\0', length) != NULL ||
        (length >= 2 && (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0)))
        return fail(error, ERROR_USAGE, 0, "this is UTF-16 or binary data: save it as UTF-8");
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '\r')
            return fail(error, ERROR_USAGE, 0, "a lone carriage return: end lines with LF or CRLF");
        if ((unsigned char)text[i] < ' ' && text[i] != '\t')
            return fail(error, ERROR_USAGE, 0, "the control character 0x%02x", text[i]);
    }
    return true;
}

bool policy_next(struct policy_reader *reader, struct policy_line *line, struct error *error)
{
    while (line->path == NULL && reader->size > 0) {
        const char *start = reader->rest;
        const char *newline = memchr(start, '\n', reader->size);
        size_t length = newline != NULL ? (size_t)(newline - start) : reader->size;
        reader->rest += length + (newline != NULL);
        reader->size -= length + (newline != NULL);
        reader->line++;

        /* On any line, since files get joined. */
        const size_t mark = strlen(BYTE_ORDER_MARK);
        if (length >= mark && memcmp(start, BYTE_ORDER_MARK, mark) == 0) {
            start += mark;
            length -= mark;
        }
        while (length > 0 && start[length - 1] == '\r')
            length--;
        if (!refuse_binary(start, length, error))
            return false;
        if (length > POLICY_MAX_LINE)
            return fail(error, ERROR_USAGE, 0, "the line is longer than 64 KiB");

        AUTO_FREE char *text = text_format("%.*s", (int)length, start);
        if (!parse_line(text, line, error))
            return false;
    }
    return true;
}

void policy_line_release(struct policy_line *line)
{
    for (size_t i = 0; i < line->keyword_count; i++)
        free(line->keywords[i].name);
    free(line->keywords);
    free(line->path);
    free(line->pattern);
    *line = (struct policy_line){0};
}
