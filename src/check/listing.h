/*
 * The entries of a directory, a batch at a time. Unlike a DIR, a listing can give up its
 * descriptor and memory, and later go on where it was. Should the directory change meanwhile, it
 * may repeat entries, but misses none that stayed.
 */
#pragma once

#include "fs/node.h"

#include <dirent.h>

struct listed {
    const struct dirent64 *entry;
    bool wanted;      /* this and the next are the reader's to fill in, and start as zeros */
    struct node node; /* with no mode, it has not been looked at */
};

/* Start with `fd`, which the listing then owns, and all else zero. */
struct listing {
    int fd;
    char *buffer;
    struct listed *batch;
    size_t count, taken;
    off_t position;  /* the file system's mark for what follows the last entry taken */
    char *next_name; /* of that entry when it was suspended, or NULL if there was none */
    bool resumed;
};

/* Reads the next batch, without "." and "..". It is empty at the end, and while suspended. */
MUST_USE int listing_read(struct listing *listing);
/* The next entry of the batch, or NULL. */
const struct listed *listing_take(struct listing *listing);
void listing_release(struct listing *listing);
/* Gives up the descriptor and the batch. Harmless twice. */
void listing_suspend(struct listing *listing);
/* Goes on with a suspended listing. Takes over `fd`, the result of opening the same directory. */
MUST_USE int listing_resume(struct listing *listing, int fd);

/* Whether it is "." or "..". */
bool name_is_dots(const char *name);
