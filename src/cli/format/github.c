/* Workflow commands of GitHub Actions: an annotation for each result that is not ok. */
#include "cli/format/output.h"

#include "base/text.h"
#include <string.h>
#include <unistd.h>

static const struct replacement in_property[] = {
    {":", "%3A"}, {",", "%2C"}, {"%", "%25"}, {NULL, NULL}};
static const struct replacement in_message[] = {{"%", "%25"}, {NULL, NULL}};

/* GitHub knows a file only by its plain path in the repository. NULL for one that lies outside. */
static const char *path_in_repository(const struct object *object)
{
    AUTO_FREE char *here = object->path != NULL && object->root == NULL ? getcwd(NULL, 0) : NULL;
    const char *below = here != NULL ? path_below(here, object->path) : NULL;
    return below == NULL ? NULL : below[1] != '\0' ? below + 1 : ".";
}

/* Returns whether the annotation points at the subject itself. */
static bool put_place(FILE *stream, const struct subject *subject)
{
    const struct check_request *request = subject->request;
    const char *own = path_in_repository(&subject->entry->target);
    (void)fputs("file=", stream);
    if (own != NULL || request->policy == NULL || strcmp(request->policy, "-") == 0) {
        put_replacing(stream, own != NULL ? own : subject->path, in_property);
        return true;
    }
    AUTO(walk_release) struct walk walk = walk_path(request->policy, (struct walk_options){0});
    const char *policy = path_in_repository(&walk.target);
    put_replacing(stream, policy != NULL ? policy : request->policy, in_property);
    (void)fprintf(stream, ",line=%zu", request->line);
    return false;
}

static void put_annotation(const struct output *output, const struct report *report,
                           const struct check_result *result)
{
    FILE *stream = output->stream;
    const char *path = report->subject->path;
    const char *label = report->subject->request->label;
    (void)fprintf(stream, "::%s ", result_fails(result, output->strict) ? "error" : "warning");
    const bool names_path = put_place(stream, report->subject);
    (void)fputs(",title=", stream);
    put_replacing(stream, label != NULL ? label : "checkperm", in_property);
    (void)fputc(' ', stream);
    put_replacing(stream, result->question->name, in_property);
    (void)fputs("::", stream);
    if (!names_path && strstr(result->details, path) == NULL) {
        put_replacing(stream, path, in_message);
        (void)fputs(": ", stream);
    }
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
