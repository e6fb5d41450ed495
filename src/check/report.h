/* Answers every question about one subject, counts the results and hands on those to be shown. */
#pragma once

#include "check/fix.h"

/* Valid only during the call that receives it. */
struct report {
    const struct subject *subject;
    const struct check_result *results;
    size_t count;
    struct fix fix;            /* for all the needs together */
    const struct fix *repairs; /* one for each result */
    size_t
        unlisted; /* a tree ends with a report of no results, and how many were ok but not shown */
};

struct reporter {
    void (*show)(void *context, const struct report *report);
    void *context;
    bool show_all;                   /* in a tree too, what is ok is shown */
    size_t totals[STATUS_ERROR + 1]; /* by status */
    size_t unlisted;                 /* since the last tree ended */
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
/* For a file in a tree whose write needs recovery. */
void report_interrupted(struct reporter *reporter, const struct subject *subject);
/* Reports, as an error called `name`, that the paths under the subject could not be found. */
void report_incomplete(struct reporter *reporter, const struct subject *subject, const char *name,
                       int errnum);
/* How many commands of the report's fix to offer with this result: all, or none. */
size_t commands_for(const struct report *report, const struct check_result *result);
const struct fix *repair_for(const struct report *report, const struct check_result *result);
