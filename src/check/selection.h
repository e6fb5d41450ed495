/* What one rule has selected for checking, and the report if that is less than it seems to say. */
#pragma once

#include "check/report.h"

struct selection {
    const struct check_request *request;
    size_t taken;
    bool any_found, reported;
    bool
        *include_is_idle; /* for each --include: it looks unexpanded, and has matched nothing yet */
};

struct selection selection_begin(const struct check_request *request);
/* Whether --include and --only-type let an object of this mode be checked. If so, it counts. */
bool selection_takes(struct selection *selection, mode_t mode, struct candidate candidate);
/* For a named path that led to nothing. */
void selection_note_unfound(struct selection *selection, struct reporter *reporter,
                            const struct subject *subject);
/* `rule` has the path as it was written. */
void selection_end(const struct selection *selection, struct reporter *reporter,
                   const struct subject *rule);
void selection_release(struct selection *selection);
