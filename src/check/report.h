/* Answers every question about one subject, counts the results and hands on those to be shown. */
#pragma once

#include "check/fix.h"

/* Valid only during the call that receives it. */
struct report {
    const struct subject *subject;
    const struct check_result *results;
    size_t count;
    struct fix fix; /* for all the needs together */
};

struct reporter {
    void (*show)(void *context, const struct report *report);
    void *context;
    bool show_all;                   /* in a tree too, what is ok is shown */
    size_t totals[STATUS_ERROR + 1]; /* by status */
};

void report_subject(struct reporter *reporter, const struct subject *subject);
/* Reports, as an error called `name`, that the paths under the subject could not be found. */
void report_incomplete(struct reporter *reporter, const struct subject *subject, const char *name,
                       int errnum);
/* How many commands of the report's fix to offer with this result: all, or none. */
size_t commands_for(const struct report *report, const struct check_result *result);
