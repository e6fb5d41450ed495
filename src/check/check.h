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

/* Checks the path and, if the request is recursive, all that lies below it. */
void check_path(struct checker *checker, const struct check_request *request, const char *path);
/* Checks each match of a glob(7) pattern. With no match or no pattern, `fallback` is the path. */
void check_glob(struct checker *checker, const struct check_request *request, const char *pattern,
                const char *fallback);
/* Reports that the policy or list called `name` held nothing. Takes over `cause`. */
void check_nothing(struct checker *checker, const struct check_request *request, const char *name,
                   char *cause);
