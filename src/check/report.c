#include "check/report.h"

#include "check/assertions.h"
#include "check/describe.h"
#include "check/needs.h"
#include "check/secure.h"

#include <bsd/string.h>

static enum status status_of(const struct check_request *request, const struct check_result *result)
{
    const enum question_kind kind = result->question->kind;
    switch (result->code) {
    case CODE_OK:
        return STATUS_OK;
    case CODE_MISSING:
        /* Nothing stopped the attempt if it was SQLite's, which makes the file. */
        return request->implied || kind == ASK_DENY || (kind == ASK_NEED && result->stopped_by == 0)
                   ? STATUS_WARN
                   : STATUS_ERROR;
    case CODE_UNCERTAIN:
        return kind == ASK_DENY || kind == ASK_SECURE ? STATUS_ERROR : STATUS_WARN;
    default:
        return STATUS_ERROR;
    }
}

static void judge(const struct subject *subject, struct check_result *result)
{
    const enum question_kind kind = result->question->kind;
    if (kind == ASK_NEED || kind == ASK_DENY)
        judge_need(subject, result);
    else if (kind == ASK_SECURE)
        judge_secure(subject, result);
    else
        judge_assertion(subject, result);

    if (result->code == CODE_MISSING && subject->request->optional)
        result->code = CODE_OK;
    else if (result->code == CODE_MISSING)
        result->creatable = could_create(subject, result->walk);
    if (subject->needs_recovery && status_of(subject->request, result) != STATUS_ERROR) {
        result->code = CODE_NEEDS_RECOVERY;
        result->errnum = 0;
    }
    result->status = status_of(subject->request, result);
}

static bool result_is_fixable(const struct check_result *result)
{
    return result->question->kind == ASK_NEED && result->code == CODE_DENIED;
}

size_t commands_for(const struct report *report, const struct check_result *result)
{
    return result_is_fixable(result) && !report->fix.partial ? report->fix.count : 0;
}

/* Takes over the results, though not their array. */
static void deliver(struct reporter *reporter, const struct subject *subject,
                    struct check_result *results, size_t count)
{
    struct report report = {.subject = subject, .results = results};
    for (size_t i = 0; i < count; i++) {
        if (result_is_fixable(&results[i])) {
            report.fix = fix_plan(subject, results, count);
            break;
        }
    }

    for (size_t i = 0; i < count; i++) {
        reporter->totals[results[i].status]++;
        if (results[i].status == STATUS_OK && subject->request->recursive && !reporter->show_all) {
            check_result_release(&results[i]);
        } else {
            describe_result(subject, &results[i]);
            results[report.count++] = results[i];
        }
    }
    if (report.count > 0)
        reporter->show(reporter->context, &report);
    for (size_t i = 0; i < report.count; i++)
        check_result_release(&results[i]);
    fix_release(&report.fix);
}

void report_subject(struct reporter *reporter, const struct subject *subject)
{
    const struct check_request *request = subject->request;
    AUTO_FREE struct check_result *results = resize(NULL, request->question_count, sizeof *results);
    for (size_t i = 0; i < request->question_count; i++) {
        results[i] = (struct check_result){.question = &request->questions[i]};
        judge(subject, &results[i]);
    }
    deliver(reporter, subject, results, request->question_count);
}

void report_incomplete(struct reporter *reporter, const struct subject *subject, const char *name,
                       int errnum)
{
    struct question question = {.kind = ASK_COMPLETE};
    (void)strlcpy(question.name, name, sizeof question.name);
    struct check_result result = {
        .question = &question, .walk = subject->walk, .status = STATUS_ERROR};
    judge_unseen(subject, errnum, &result);
    deliver(reporter, subject, &result, 1);
}
