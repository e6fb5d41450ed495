/*
 * The entries of a directory, a buffer at a time. Unlike a DIR, a listing can give up its
 * descriptor and memory, and later go on where it was.
 */
#pragma once

#include "base/memory.h"

#include <dirent.h>
#include <sys/types.h>

/* Start with `fd`, which the listing then owns, and all else zero. */
struct listing {
    int fd;
    char *buffer;
    size_t used, filled;
    off_t position; /* the file system's mark for what follows the last entry given */
};

/* Skips "." and "..". Leaves `entry` alone at the end, on failure, and while it is closed. */
MUST_USE int listing_next(struct listing *listing, const struct dirent64 **entry);
void listing_close(struct listing *listing);
/* Goes on with a closed listing. Takes over `fd`, the result of opening the same directory. */
MUST_USE int listing_resume(struct listing *listing, int fd);
