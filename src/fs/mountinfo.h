/* The one reader of /proc/PID/mountinfo. A table that cannot be read has no lines. */
#pragma once

#include "base/memory.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Set up by mountinfo_open(). The fields describe the line that was read last. */
struct mountinfo {
    uint64_t id;
    const char *device; /* "8:1": of the file system, which stat(2) need not show */
    const char *root;   /* what is mounted, as a path in that file system */
    const char *point;  /* where, from the root of the process */
    const char *type;   /* "ext4" */
    const char *options, *file_system_options;

    FILE *stream;
    char *line;
    size_t size;
};

MUST_USE struct mountinfo mountinfo_open(int directory, const char *name);
/* Sets only `id`, from the first line, at a fraction of the cost of reading that. */
bool mountinfo_peek_id(struct mountinfo *table);
bool mountinfo_next(struct mountinfo *table);
/* Reads on to the line of this mount. */
bool mountinfo_find(struct mountinfo *table, uint64_t id);
void mountinfo_close(struct mountinfo *table);
