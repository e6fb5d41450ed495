#include "cli/format/output.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static bool is_harmless(const char *word)
{
    static const char harmless[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:=@_";
    return word[strspn(word, harmless)] == '\0';
}

static bool is_printable(const char *word)
{
    AUTO_FREE char *printable = text_escape(word);
    return strcmp(printable, word) == 0;
}

static void append_printable(char **line, const char *word)
{
    text_append(line, "'");
    /* A backslash too goes outside the quotes, since fish gives it a meaning inside. */
    for (; *word != '\0'; word++)
        text_append(line, *word == '\'' || *word == '\\' ? "'\\%c'" : "%c", *word);
    text_append(line, "'");
}

static bool needs_escape(unsigned char byte)
{
    return byte < ' ' || byte > '~' || byte == '\'' || byte == '\\';
}

static void append_with_dollar_quotes(char **line, const char *word)
{
    text_append(line, "$'");
    for (const unsigned char *byte = (const unsigned char *)word; *byte != '\0'; byte++)
        text_append(line, needs_escape(*byte) ? "\\%03o" : "%c", *byte);
    text_append(line, "'");
}

/* Not every sh has $'...', and $(...) would lose a line end. */
static void append_with_printf(char **line, const char *word)
{
    AUTO_FREE char *run = NULL; /* of printable characters */
    for (size_t length = 0; *word != '\0'; word += length) {
        length = MAX(utf8_length(word), 1);
        AUTO_FREE char *character = text_format("%.*s", (int)length, word);
        if (is_printable(character)) {
            text_append(&run, "%s", character);
            continue;
        }
        if (run != NULL)
            append_printable(line, run);
        free(TAKE(run));
        for (size_t i = 0; i < length; i++)
            text_append(line, word[i] == '\n' ? "\"$newline\"" : "\"$(printf '\\%03o')\"",
                        (unsigned char)word[i]);
    }
    if (run != NULL)
        append_printable(line, run);
}

static char *command_line(const struct fix_command *command,
                          void (*append_unprintable)(char **line, const char *word))
{
    char *line = copy_string(command->words[0]);
    for (char *const *word = command->words + 1; *word != NULL; word++) {
        text_append(&line, " %s", is_harmless(*word) ? *word : "");
        if (!is_harmless(*word))
            (is_printable(*word) ? append_printable : append_unprintable)(&line, *word);
    }
    return line;
}

char *command_for_terminal(const struct fix_command *command)
{
    return command_line(command, append_with_dollar_quotes);
}

char *command_for_script(const struct fix_command *command)
{
    return command_line(command, append_with_printf);
}

void put_replacing(FILE *stream, const char *text, const struct replacement *replacements)
{
    AUTO_FREE char *printable = text_escape(text);
    for (const char *rest = printable; *rest != '\0';) {
        const struct replacement *match = replacements;
        while (match->from != NULL && !text_starts_with(rest, match->from))
            match++;
        if (match->from != NULL) {
            (void)fputs(match->to, stream);
            rest += strlen(match->from);
        } else {
            (void)fputc(*rest++, stream);
        }
    }
}

void put_message(FILE *stream, const struct report *report, const struct check_result *result,
                 const struct replacement *replacements, const char *newline)
{
    const bool is_repair = repair_for(report, result)->count > 0;
    const struct fix *fix = is_repair ? repair_for(report, result) : fix_for(report, result);
    put_replacing(stream, result->details, replacements);
    for (size_t i = 0; i < fix->count; i++) {
        AUTO_FREE char *command = command_for_terminal(&fix->commands[i]);
        (void)fprintf(stream, "%s%s: ", newline, is_repair ? "repair" : "fix");
        put_replacing(stream, command, replacements);
    }
}
