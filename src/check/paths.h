/* Finds the paths that a rule names. What cannot be listed is an error, never taken as empty. */
#pragma once

#include "check/report.h"

/*
 * glob.c: expands wildcards as the shell would, and `**` to any depth. glob(3) skips what it may
 * not look at, but here a path is left out only if it is known not to exist.
 */
struct matches {
    char **paths; /* sorted; no wildcard matches "." or ".." */
    size_t count;
    int errnum; /* why a directory could not be listed, or 0 */
};

struct matches glob_expand(const struct root *root, const char *pattern);
void matches_release(struct matches *matches);

/* selection.c: counts what one rule selects, so that a rule which checked nothing is reported. */
struct selection {
    const struct check_request *request;
    size_t taken;
    bool any_found, reported, glob_unmatched;
    bool *include_unmatched; /* for each --include: it looks unexpanded, and has not matched */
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

/*
 * tree.c: checks all that lies below a directory, by descriptors and never through a link. It holds
 * a dozen descriptors at most, and its memory grows with the depth, not with the number of entries.
 * `walk` is that of `top`, and has found a directory. Afterwards it is fit only to be released.
 */
void tree_check(struct reporter *reporter, struct selection *selection, struct subject top,
                struct walk *walk);
