#include "cli/check_markup.h"

#include "base/text.h"
#include "cli/check_shell.h"

#include <string.h>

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
    const struct fix *repair = repair_for(report, result);
    const bool is_repair = repair->count > 0;
    put_replacing(stream, result->details, replacements);
    for (size_t i = 0; i < (is_repair ? repair->count : commands_for(report, result)); i++) {
        AUTO_FREE char *command =
            command_for_terminal(&(is_repair ? repair : &report->fix)->commands[i]);
        (void)fprintf(stream, "%s%s: ", newline, is_repair ? "repair" : "fix");
        put_replacing(stream, command, replacements);
    }
}
