/* Counts what one rule has selected, so that a rule which checked nothing is reported. */
#pragma once

#include "check/report.h"

struct selection {
    const struct check_request *request;
    size_t taken;
    bool any_found, reported;
    bool *include_unmatched; /* for each --include: it looks unexpanded, and has matched nothing yet
                              */
};

struct selection selection_begin(const struct check_request *request);
/* Whether --include and --only-type let an object of this mode be checked. If so, it counts. */
bool selection_takes(struct selection *selection, mode_t mode, struct candidate candidate);
/* For a named path that led to nothing. */
void selection_note_missing(struct selection *selection, struct reporter *reporter,
                            const struct subject *subject);
/* `rule` has the path as it was written. */
void selection_end(const struct selection *selection, struct reporter *reporter,
                   const struct subject *rule);
void selection_release(struct selection *selection);
