#include "cli/check_output.h"

#include "base/text.h"
#include "cli/check_json.h"
#include "cli/check_text.h"

#include <stdlib.h>
#include <string.h>

const char *const format_names[] = {"json", "jsonl", "text", "github", "junit", NULL};

struct replacement {
    const char *from, *to;
};

/* Writes `text` as one printable line, with the replacements up to the one of NULL. */
static void put_replacing(FILE *stream, const char *text, const struct replacement *replacements)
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

static bool fails(const struct output *output, const struct check_result *result)
{
    return result->status == STATUS_ERROR || (result->status == STATUS_WARN && output->strict);
}

/* The details, and each command of the fix after `newline`. */
static void put_message(FILE *stream, const struct report *report,
                        const struct check_result *result, const struct replacement *replacements,
                        const char *newline)
{
    put_replacing(stream, result->details, replacements);
    for (size_t i = 0; i < commands_for(report, result); i++) {
        AUTO_FREE char *command = command_for_shell(&report->fix.commands[i]);
        (void)fprintf(stream, "%sfix: ", newline);
        put_replacing(stream, command, replacements);
    }
}

static void put_annotation(const struct output *output, const struct report *report,
                           const struct check_result *result)
{
    static const struct replacement in_property[] = {
        {":", "%3A"}, {",", "%2C"}, {"%", "%25"}, {NULL, NULL}};
    static const struct replacement in_message[] = {{"%", "%25"}, {NULL, NULL}};
    FILE *stream = output->stream;
    const char *path = report->subject->path;
    (void)fprintf(stream, "::%s file=", fails(output, result) ? "error" : "warning");
    /* GitHub knows a file only by its plain path in the repository. */
    put_replacing(stream, text_starts_with(path, "./") ? path + 2 : path, in_property);
    (void)fputs(",title=checkperm ", stream);
    put_replacing(stream, result->question->name, in_property);
    (void)fputs("::", stream);
    put_message(stream, report, result, in_message, "%0A");
    (void)fputc('\n', stream);
}

static void put_test_case(const struct output *output, const struct report *report,
                          const struct check_result *result)
{
    /* The last two are well-formed UTF-8 that XML has no way to hold. */
    static const struct replacement in_xml[] = {
        {"&", "&amp;"},       {"<", "&lt;"},        {">", "&gt;"}, {"\"", "&quot;"},
        {"\ufffe", "\ufffd"}, {"\uffff", "\ufffd"}, {NULL, NULL}};
    FILE *stream = output->stream;
    (void)fputs("    <testcase classname=\"", stream);
    put_replacing(stream, report->subject->path, in_xml);
    (void)fprintf(stream, "\" name=\"%s\">", result->question->name);
    if (fails(output, result)) {
        (void)fprintf(stream, "<failure type=\"%s\" message=\"", code_name(result->code));
        put_replacing(stream, result->details, in_xml);
        (void)fputs("\">", stream);
        put_message(stream, report, result, in_xml, "\n");
        (void)fputs("</failure>", stream);
    } else if (result->status == STATUS_WARN) {
        (void)fputs("<system-out>warning: ", stream);
        put_replacing(stream, result->details, in_xml);
        (void)fputs("</system-out>", stream);
    }
    (void)fputs("</testcase>\n", stream);
}

struct output output_begin(FILE *stream, enum format format, bool strict)
{
    const bool terminal = isatty(fileno(stream));
    const char *no_colour = getenv("NO_COLOR");
    struct output output = {
        .stream = stream,
        .format = format,
        .strict = strict,
        .colour = terminal && (no_colour == NULL || no_colour[0] == '\0'),
        .json = {.stream = stream, .indent = terminal && format == FORMAT_JSON},
    };
    if (format == FORMAT_JSON)
        check_json_begin(&output.json);
    else if (format == FORMAT_JUNIT)
        (void)fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                    "<testsuites>\n  <testsuite name=\"checkperm\">\n",
                    stream);
    return output;
}

void output_report(void *context, const struct report *report)
{
    struct output *output = context;
    if (output->format == FORMAT_TEXT) {
        check_text_report(output, report);
        output->fixes += report->fix.count > 0;
        return;
    }
    for (size_t i = 0; i < report->count; i++) {
        const struct check_result *result = &report->results[i];
        if (output->format == FORMAT_JUNIT)
            put_test_case(output, report, result);
        else if (output->format != FORMAT_GITHUB)
            check_json_result(&output->json, report, result);
        else if (result->status != STATUS_OK)
            put_annotation(output, report, result);
    }
}

static void end_junit(FILE *stream, bool cut_short)
{
    if (cut_short)
        (void)fputs("    <testcase classname=\"checkperm\" name=\"input\"><failure type=\"usage\" "
                    "message=\"not all paths could be read\"/></testcase>\n",
                    stream);
    (void)fputs("  </testsuite>\n</testsuites>\n", stream);
}

void output_end(struct output *output, const size_t totals[], bool cut_short)
{
    if (output->format == FORMAT_JSON)
        check_json_end(&output->json, totals, cut_short);
    else if (output->format == FORMAT_JUNIT)
        end_junit(output->stream, cut_short);
    else if (output->format == FORMAT_TEXT)
        check_text_summary(output, totals);
}
