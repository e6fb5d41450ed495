/*
 * Temporary directories, which go with all that is in them.
 *
 * Each holds a marker, a file with the directory's own name, and a sweep empties no other
 * directory: whoever can write the parent could otherwise rename any other directory to have it
 * removed. It is locked while it is in use, which tells it from what a killed run has left.
 */
#pragma once

#include "fs/tempfile.h"

struct tempdir {
    const struct directory *parent; /* NULL if there is no directory */
    struct temp_name name;
    int fd;
};

#define TEMPDIR_INIT ((struct tempdir){.fd = -1})

/*
 * A name that somebody else holds is replaced by a random one. If `mode` is for the owner alone and
 * the file system imposes another mode or owner, that is EACCES.
 */
MUST_USE int tempdir_create(struct tempdir *dir, const struct directory *parent,
                            struct temp_name name, mode_t mode);
/* Harmless twice, and keeps errno. */
void tempdir_discard(struct tempdir *dir);
/* Removes the directory `name` if `owner` has it and no run is using it. */
void tempdir_sweep(const struct directory *parent, const char *name, uid_t owner);
