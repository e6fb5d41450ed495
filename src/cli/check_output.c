#include "cli/check_output.h"

#include "base/text.h"
#include "cli/check_json.h"
#include "cli/check_markup.h"
#include "cli/check_shell.h"
#include "cli/check_spool.h"
#include "cli/check_text.h"

#include <stdlib.h>

const char *const format_names[] = {"json", "jsonl", "text", "github", "junit", "sh", NULL};

static void put_annotation(const struct output *output, const struct report *report,
                           const struct check_result *result)
{
    static const struct replacement in_property[] = {
        {":", "%3A"}, {",", "%2C"}, {"%", "%25"}, {NULL, NULL}};
    static const struct replacement in_message[] = {{"%", "%25"}, {NULL, NULL}};
    FILE *stream = output->stream;
    const char *path = report->subject->path;
    const char *label = report->subject->request->label;
    (void)fprintf(stream, "::%s file=", result_fails(result, output->strict) ? "error" : "warning");
    /* GitHub knows a file only by its plain path in the repository. */
    put_replacing(stream, text_starts_with(path, "./") ? path + 2 : path, in_property);
    (void)fputs(",title=", stream);
    put_replacing(stream, label != NULL ? label : "checkperm", in_property);
    (void)fputc(' ', stream);
    put_replacing(stream, result->question->name, in_property);
    (void)fputs("::", stream);
    put_message(stream, report, result, in_message, "%0A");
    (void)fputc('\n', stream);
}

bool output_open(struct output *output, struct destination destination, bool strict,
                 struct error *error)
{
    FILE *stream = destination.path != NULL ? spool_open(error) : stdout;
    const bool terminal = stream == stdout && isatty(STDOUT_FILENO);
    const char *no_colour = getenv("NO_COLOR");
    *output = (struct output){
        .stream = stream,
        .format = destination.format,
        .path = destination.path,
        .strict = strict,
        .colour = terminal && (no_colour == NULL || no_colour[0] == '\0'),
        .json = {.stream = stream, .indent = terminal && destination.format == FORMAT_JSON},
        .junit = {.strict = strict},
    };
    return stream != NULL &&
           (output->format != FORMAT_JUNIT || (output->junit.cases = spool_open(error)) != NULL);
}

void output_begin(struct output *output)
{
    if (output->format == FORMAT_JSON)
        check_json_begin(&output->json);
}

void output_report(struct output *output, const struct report *report)
{
    if (output->format == FORMAT_TEXT)
        check_text_report(output, report);
    else if (output->format == FORMAT_JUNIT)
        junit_report(&output->junit, report);
    for (size_t i = 0; i < report->count; i++) {
        const struct check_result *result = &report->results[i];
        if (output->format == FORMAT_JSON || output->format == FORMAT_JSONL)
            check_json_result(&output->json, report, result);
        else if (output->format == FORMAT_GITHUB && result->status != STATUS_OK)
            put_annotation(output, report, result);
    }
}

bool output_end(struct output *output, struct ending ending, struct viewpoint *host,
                struct error *error)
{
    if (output->format == FORMAT_JSON)
        check_json_end(&output->json, ending.totals, ending.cut_short);
    else if (output->format == FORMAT_TEXT)
        check_text_summary(output, ending.totals);
    else if (output->format == FORMAT_SH)
        check_script_print(output->stream, ending.overhaul, ending.cut_short);
    else if (output->format == FORMAT_JUNIT &&
             junit_end(&output->junit, output->stream, ending.cut_short) < 0)
        return fail_errno(error, ERROR_IO, "cannot write the results");

    if (output->path != NULL)
        return spool_save(output->stream, output->path, host, error);
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           fail_errno(error, ERROR_IO, "cannot write the results");
}

void output_release(struct output *output)
{
    junit_release(&output->junit);
    if (output->stream != NULL && output->stream != stdout)
        (void)fclose(output->stream);
    *output = (struct output){0};
}
