/* Workflow commands of GitHub Actions: an annotation for each result that is not ok. */
#include "cli/format/output.h"

#include "base/text.h"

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

static void put_report(struct output *output, const struct report *report)
{
    for (size_t i = 0; i < report->count; i++)
        if (report->results[i].status != STATUS_OK)
            put_annotation(output, report, &report->results[i]);
}

const struct formatter github_formatter = {.report = put_report};
