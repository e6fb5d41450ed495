/* Checks paths. Whatever is wrong with one becomes a result, so nothing here fails. */
#pragma once

#include "check/report.h"

struct checker {
    struct user caller;
    struct protections protections;
    struct reporter reporter;
};

/* Checks the path and, if the request is recursive, all that lies below it. */
void check_path(struct checker *checker, const struct check_request *request, const char *path);
/* Checks each match of a glob(7) pattern or, if there is none, `fallback` as a path. */
void check_glob(struct checker *checker, const struct check_request *request, const char *pattern,
                const char *fallback);
