/* A list of paths as people and programs write one: a line each, or each ended by a NUL. */
#pragma once

#include "base/error.h"

#include <stdio.h>

/* Set the first three, and zero the rest. */
struct path_list {
    FILE *stream;
    const char *name; /* for messages */
    bool null_separated;

    char *line;
    size_t size;
    bool begun;
};

/* NULL at the end, or after a usage error. Blank lines, CRs and a byte order mark are skipped. */
const char *path_list_next(struct path_list *list, struct error *error);
/* The stream stays open. */
void path_list_release(struct path_list *list);
