/* JUnit XML. There is always a test case, and no two share a name. */
#include "cli/format/output.h"

#include "base/text.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

/* The last two are well-formed UTF-8 that XML has no way to hold. */
static const struct replacement in_xml[] = {
    {"&", "&amp;"},        {"<", "&lt;"},         {">", "&gt;"}, {"\"", "&quot;"},
    {"\ufffe", "\\ufffe"}, {"\uffff", "\\uffff"}, {NULL, NULL}};

struct path_count {
    unsigned count;
    char key[];
};

static int compare_path_counts(const void *a, const void *b)
{
    return strcmp(((const struct path_count *)a)->key, ((const struct path_count *)b)->key);
}

/*
 * Test cases need unique names, so repeats of a path are numbered. Only the top of a tree is
 * counted, since the paths below it are unique.
 */
static void count_path(struct junit *junit, const struct subject *subject)
{
    const struct check_request *request = subject->request;
    AUTO_FREE char *key =
        text_format("%s:%zu:%d:%s", request->policy != NULL ? request->policy : "", request->line,
                    subject->is_rule, subject->top != NULL ? subject->top : subject->path);
    struct path_count *entry = resize(NULL, sizeof *entry + strlen(key) + 1, 1);
    entry->count = 0;
    memcpy(entry->key, key, strlen(key) + 1);
    struct path_count **kept = tsearch(entry, &junit->named, compare_path_counts);
    if (kept == NULL)
        memory_exhausted();
    if (*kept != entry)
        free(entry);
    junit->serial = subject->serial;
    junit->repeat = (*kept)->count++;
}

/* A backslash is doubled, so that a name cannot pass for the escaped form of another. */
static void put_name(FILE *stream, const char *name)
{
    for (const char *rest = name;; rest++) {
        AUTO_FREE char *part = text_format("%.*s", (int)strcspn(rest, "\\"), rest);
        put_replacing(stream, part, in_xml);
        rest += strlen(part);
        if (*rest == '\0')
            return;
        (void)fputs("\\\\", stream);
    }
}

static void begin_case(struct output *output, const struct subject *subject,
                       const struct question *question)
{
    struct junit *junit = &output->junit;
    AUTO_FREE char *name = request_title(subject->request, question, subject->path);
    if (subject->top != NULL)
        text_append(&name, " [in %s]", subject->top);
    if (junit->repeat > 0)
        text_append(&name, " [%u]", junit->repeat + 1);
    (void)fputs("    <testcase classname=\"", output->body);
    put_name(output->body, subject->path);
    (void)fputs("\" name=\"", output->body);
    put_name(output->body, name);
    (void)fputs("\">", output->body);
    junit->tests++;
}

static void put_case(struct output *output, const struct report *report,
                     const struct check_result *result)
{
    FILE *stream = output->body;
    begin_case(output, report->subject, result->question);
    if (result_fails(result, output->strict)) {
        output->junit.failures++;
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

static void put_report(struct output *output, const struct report *report)
{
    if (report->subject->serial != output->junit.serial)
        count_path(&output->junit, report->subject);
    for (size_t i = 0; i < report->count; i++)
        put_case(output, report, &report->results[i]);
    if (report->omitted > 0) {
        begin_case(output, report->subject, &(struct question){.name = "tree"});
        (void)fprintf(output->body, "<system-out>%zu ok</system-out></testcase>\n",
                      report->omitted);
    }
}

static int end(struct output *output, struct run_summary summary)
{
    struct junit *junit = &output->junit;
    FILE *stream = output->stream;
    const bool cut_short = summary.cut_short;
    tdestroy(TAKE(junit->named), free);
    if (cut_short || junit->tests == 0) {
        (void)fprintf(
            output->body, "    <testcase classname=\"checkperm\" name=\"input\">%s</testcase>\n",
            cut_short ? "<failure type=\"usage\" message=\"not all paths could be read\"/>"
                      : "<skipped message=\"there was nothing to check\"/>");
        junit->failures += cut_short;
    }
    const bool skipped = !cut_short && junit->tests == 0;
    AUTO_FREE char *counts = text_format("tests=\"%zu\" failures=\"%zu\" errors=\"0\"",
                                         junit->tests + (cut_short || skipped), junit->failures);
    (void)fprintf(stream,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<testsuites %s>\n  <testsuite name=\"checkperm\" %s skipped=\"%d\">\n",
                  counts, counts, skipped);
    if (spool_copy(output->body, stream) < 0)
        return -1;
    (void)fputs("  </testsuite>\n</testsuites>\n", stream);
    return 0;
}

const struct formatter junit_formatter = {.report = put_report, .end = end, .spools_body = true};
