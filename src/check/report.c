#include "check/report.h"

#include "check/rule/rules.h"

#include <bsd/string.h>

static enum status status_of(const struct check_request *request, const struct check_result *result)
{
    const enum question_kind kind = result->question->kind;
    switch (result->code) {
    case CODE_OK:
        return STATUS_OK;
    case CODE_MISSING:
        /* A need for a missing file that nothing stopped is `sqlite`: SQLite creates the file. */
        return request->implied || kind == ASK_DENY || (kind == ASK_NEED && result->stopped_by == 0)
                   ? STATUS_WARN
                   : STATUS_ERROR;
    case CODE_UNCERTAIN:
        return kind == ASK_DENY || kind == ASK_SECURE || kind == ASK_NO_CAPABILITIES ? STATUS_ERROR
                                                                                     : STATUS_WARN;
    case CODE_NO_SPACE:
        return STATUS_WARN;
    case CODE_NOTHING_CHECKED:
        return request->require_match ? STATUS_ERROR : STATUS_WARN;
    default:
        return STATUS_ERROR;
    }
}

static void evaluate(const struct subject *subject, struct check_result *result)
{
    const enum question_kind kind = result->question->kind;
    if (question_is_all_but(subject, result->question))
        evaluate_all_but(subject, result);
    else if (kind == ASK_NEED || kind == ASK_DENY)
        evaluate_access(subject, result);
    else if (kind == ASK_SECURE)
        evaluate_secure(subject, result);
    else
        evaluate_assertion(subject, result);

    if (kind == ASK_NEED && result->stopped_by == 0 &&
        (result->code == CODE_OK || result->code == CODE_MISSING))
        evaluate_space(subject, result);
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

const struct fix *fix_for(const struct report *report, const struct check_result *result)
{
    static const struct fix none;
    return result_is_fixable(result) && !report->fix.partial ? &report->fix : &none;
}

const struct fix *repair_for(const struct report *report, const struct check_result *result)
{
    return &report->repairs[result - report->results];
}

static void show(struct reporter *reporter, struct report *report)
{
    AUTO_FREE struct fix *repairs = resize(NULL, report->count, sizeof *repairs);
    for (size_t i = 0; i < report->count; i++)
        repairs[i] = plan_repair(report->subject, &report->results[i]);
    report->repairs = repairs;
    reporter->show(reporter->context, report);
    for (size_t i = 0; i < report->count; i++)
        fix_release(&repairs[i]);
}

/* Takes over the results, though not their array. */
static void deliver(struct reporter *reporter, const struct subject *subject,
                    struct check_result *results, size_t count)
{
    struct report report = {.subject = subject, .results = results};
    for (size_t i = 0; i < count; i++) {
        if (result_is_fixable(&results[i])) {
            report.fix = plan_fix(subject, results, count,
                                  subject->request->recursive ? &reporter->earlier : NULL);
            break;
        }
    }

    for (size_t i = 0; i < count; i++) {
        reporter->totals[results[i].status]++;
        if (results[i].status == STATUS_OK && subject->request->recursive && !reporter->show_all) {
            check_result_release(&results[i]);
            reporter->omitted++;
        } else {
            describe_result(subject, &results[i]);
            results[report.count++] = results[i];
        }
    }
    if (report.count > 0)
        show(reporter, &report);
    for (size_t i = 0; i < report.count; i++)
        check_result_release(&results[i]);
    fix_release(&report.fix);
}

void report_subject(struct reporter *reporter, const struct subject *subject)
{
    const struct check_request *request = subject->request;
    AUTO_FREE struct check_result *results = resize(NULL, request->question_count, sizeof *results);
    size_t count = 0;
    for (size_t i = 0; i < request->question_count; i++) {
        if (subject->is_link_in_tree && request->questions[i].kind != ASK_ABSENT)
            continue;
        results[count] = (struct check_result){.question = &request->questions[i]};
        evaluate(subject, &results[count++]);
    }
    deliver(reporter, subject, results, count);
}

bool subject_passes(const struct subject *subject)
{
    for (size_t i = 0; i < subject->request->question_count; i++) {
        AUTO(check_result_release)
        struct check_result result = {.question = &subject->request->questions[i]};
        evaluate(subject, &result);
        if (result.status != STATUS_OK)
            return false;
    }
    return true;
}

void report_passed(struct reporter *reporter, const struct check_request *request)
{
    reporter->totals[STATUS_OK] += request->question_count;
    reporter->omitted += request->question_count;
}

void report_end_of_tree(struct reporter *reporter, const struct subject *top)
{
    if (reporter->omitted > 0)
        reporter->show(reporter->context,
                       &(struct report){.subject = top, .omitted = reporter->omitted});
    reporter->omitted = 0;
    earlier_fixes_release(&reporter->earlier);
}

void report_nothing_checked(struct reporter *reporter, const struct subject *subject,
                            unsigned repeat, char *cause)
{
    const struct question question = {.kind = ASK_COMPLETE, .name = "match", .repeat = repeat};
    struct check_result result = {
        .question = &question, .walk = subject->walk, .code = CODE_NOTHING_CHECKED};
    result.cause = cause;
    result.status = status_of(subject->request, &result);
    deliver(reporter, subject, &result, 1);
}

void report_owners_lost(struct reporter *reporter, const struct subject *subject, const char *cause)
{
    for (size_t i = 0; i < subject->request->question_count; i++) {
        struct check_result result = {.question = &subject->request->questions[i],
                                      .walk = subject->walk,
                                      .status = STATUS_ERROR,
                                      .code = CODE_OWNERS_LOST};
        result.cause = copy_string(cause);
        deliver(reporter, subject, &result, 1);
    }
}

void report_interrupted(struct reporter *reporter, const struct subject *subject)
{
    const struct question question = {.kind = ASK_COMPLETE, .name = "recursive"};
    struct check_result result = {.question = &question,
                                  .walk = subject->walk,
                                  .status = STATUS_ERROR,
                                  .code = CODE_NEEDS_RECOVERY};
    deliver(reporter, subject, &result, 1);
}

void report_incomplete(struct reporter *reporter, const struct subject *subject, const char *name,
                       int errnum)
{
    struct question question = {.kind = ASK_COMPLETE};
    (void)strlcpy(question.name, name, sizeof question.name);
    struct check_result result = {
        .question = &question, .walk = subject->walk, .status = STATUS_ERROR};
    evaluate_unreadable(subject, errnum, &result);
    deliver(reporter, subject, &result, 1);
}
