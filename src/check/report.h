/* Answers every question about one subject, counts the results and hands on those to be shown. */
#pragma once

#include "check/fix/plan.h"

/* Valid only during the call that receives it. */
struct report {
    const struct subject *subject;
    const struct check_result *results;
    size_t count;
    struct fix fix;            /* for all the needs together */
    const struct fix *repairs; /* one for each result */
    size_t omitted; /* results that were ok and not shown; set in the last report of a tree */
};

struct reporter {
    void (*show)(void *context, const struct report *report);
    void *context;
    bool show_all;                   /* in a tree too, what is ok is shown */
    size_t totals[STATUS_ERROR + 1]; /* by status */
    size_t omitted;                  /* since the last tree ended */
    struct earlier_fixes earlier;    /* likewise */
};

void report_subject(struct reporter *reporter, const struct subject *subject);
/* Whether every answer is ok. Nothing is counted or shown. */
bool subject_passes(const struct subject *subject);
/* Counts the answers about a subject in a tree that is known to pass. */
void report_passed(struct reporter *reporter, const struct check_request *request);
void report_end_of_tree(struct reporter *reporter, const struct subject *top);
/* `repeat` tells apart several such reports about one subject. Takes over `cause`. */
void report_nothing_checked(struct reporter *reporter, const struct subject *subject,
                            unsigned repeat, char *cause);
/* Fails each question of the request, since the image cannot answer any. */
void report_owners_lost(struct reporter *reporter, const struct subject *subject,
                        const char *cause);
/* For a file in a tree whose write needs recovery. */
void report_interrupted(struct reporter *reporter, const struct subject *subject);
/* Reports, as an error called `name`, that the paths under the subject could not be found. */
void report_incomplete(struct reporter *reporter, const struct subject *subject, const char *name,
                       int errnum);
/* The commands to offer with one result of a report. There may be none. */
const struct fix *fix_for(const struct report *report, const struct check_result *result);
const struct fix *repair_for(const struct report *report, const struct check_result *result);

/* describe.c: fills in the texts of a result that is to be shown. */
void describe_result(const struct subject *subject, struct check_result *result);
/* For a weak point that --secure found: "anyone can write it" and so on. */
const char *describe_weakness(enum rule rule);
/* "alice", ":staff" or "others". */
MUST_USE char *describe_grantee(const struct accounts *accounts, const struct grant_source *source);
