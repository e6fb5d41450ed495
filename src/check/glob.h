/*
 * Expands the wildcards in a policy's path, as the shell would.
 *
 * glob(3) passes over what it may not look at, and a check must not. Here a path is left out only
 * if it is known not to exist.
 */
#pragma once

#include "fs/root.h"

struct matches {
    char **paths; /* sorted; no wildcard matches "." or ".." */
    size_t count;
    int errnum; /* why a directory could not be listed, or 0 */
};

struct matches glob_expand(const struct root *root, const char *pattern);
void matches_release(struct matches *matches);
