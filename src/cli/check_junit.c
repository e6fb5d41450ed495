#include "cli/check_junit.h"

#include "base/text.h"
#include "cli/check_markup.h"
#include "cli/check_spool.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

/* The last two are well-formed UTF-8 that XML has no way to hold. */
static const struct replacement in_xml[] = {
    {"&", "&amp;"},        {"<", "&lt;"},         {">", "&gt;"}, {"\"", "&quot;"},
    {"\ufffe", "\\ufffe"}, {"\uffff", "\\uffff"}, {NULL, NULL}};

struct naming {
    unsigned count;
    char *key;
};

static int compare_namings(const void *a, const void *b)
{
    return strcmp(((const struct naming *)a)->key, ((const struct naming *)b)->key);
}

static void free_naming(void *naming)
{
    free(((struct naming *)naming)->key);
    free(naming);
}

/* The paths in a tree differ by themselves, so only those that were named are kept. */
static void count_naming(struct junit *junit, const struct subject *subject)
{
    const struct check_request *request = subject->request;
    const struct naming fresh = {
        0,
        text_format("%s:%zu:%d:%s", request->policy != NULL ? request->policy : "", request->line,
                    subject->is_rule, subject->top != NULL ? subject->top : subject->path)};
    struct naming *naming = copy_bytes(&fresh, sizeof fresh);
    struct naming **kept = tsearch(naming, &junit->named, compare_namings);
    if (kept == NULL)
        memory_exhausted();
    if (*kept != naming)
        free_naming(naming);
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

static void begin_case(struct junit *junit, const struct subject *subject,
                       const struct question *question)
{
    AUTO_FREE char *name = request_title(subject->request, question, subject->path);
    if (subject->top != NULL)
        text_append(&name, " [in %s]", subject->top);
    if (junit->repeat > 0)
        text_append(&name, " [%u]", junit->repeat + 1);
    (void)fputs("    <testcase classname=\"", junit->cases);
    put_name(junit->cases, subject->path);
    (void)fputs("\" name=\"", junit->cases);
    put_name(junit->cases, name);
    (void)fputs("\">", junit->cases);
    junit->tests++;
}

static void put_case(struct junit *junit, const struct report *report,
                     const struct check_result *result)
{
    FILE *stream = junit->cases;
    begin_case(junit, report->subject, result->question);
    if (result_fails(result, junit->strict)) {
        junit->failures++;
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

void junit_report(struct junit *junit, const struct report *report)
{
    if (report->subject->serial != junit->serial)
        count_naming(junit, report->subject);
    for (size_t i = 0; i < report->count; i++)
        put_case(junit, report, &report->results[i]);
    if (report->unlisted > 0) {
        begin_case(junit, report->subject, &(struct question){.name = "tree"});
        (void)fprintf(junit->cases, "<system-out>%zu ok</system-out></testcase>\n",
                      report->unlisted);
    }
}

int junit_end(struct junit *junit, FILE *stream, bool cut_short)
{
    if (cut_short || junit->tests == 0) {
        (void)fprintf(
            junit->cases, "    <testcase classname=\"checkperm\" name=\"input\">%s</testcase>\n",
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
    if (spool_copy(junit->cases, stream) < 0)
        return -1;
    (void)fputs("  </testsuite>\n</testsuites>\n", stream);
    return 0;
}

void junit_release(struct junit *junit)
{
    tdestroy(junit->named, free_naming);
    if (junit->cases != NULL)
        (void)fclose(junit->cases);
    *junit = (struct junit){0};
}
