/* Checks paths. Whatever is wrong with one becomes a result, so nothing here fails. */
#pragma once

#include "check/report.h"

struct checker {
    struct user caller;
    struct protections protections;
    struct reporter reporter;
    const struct overlay *overlay; /* or NULL */
    size_t paths_named;
};

/*
 * Checks each match of a glob(7) pattern and, if the request is recursive, all that lies below it.
 * With no match, or a NULL pattern, `fallback` is the path.
 */
void check_paths(struct checker *checker, const struct check_request *request, const char *pattern,
                 const char *fallback);
/* Reports that the policy or list called `name` held nothing. Takes over `cause`. */
void check_nothing(struct checker *checker, const struct check_request *request, const char *name,
                   char *cause);
