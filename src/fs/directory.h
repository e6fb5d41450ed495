/*
 * The directories that a run works in. Each is opened once, however many files lie in it, and stays
 * open until the table is released, so a pointer to one stands for that directory and no other.
 */
#pragma once

#include "fs/abilities.h"

struct directory {
    int fd;     /* O_PATH */
    char *path; /* as the caller would name it, whatever the root of the walk */
    struct node node;
    struct abilities can;
    struct directory *made_in; /* its parent, if this run made it */

    /* For fs/sync.c. */
    bool dirty;
    int sync_fd; /* what to sync it through if it cannot be read, or -1 */
    bool known_readable;
    struct directory *next_dirty;
};

/* Start from all zeros. */
struct directories {
    void *index;
};

/* Takes over `fd`, which `object` describes. */
struct directory *directory_share(struct directories *table, int fd, const struct object *object);
/* Returns NULL with errno set. `flags` may add O_NOFOLLOW. */
struct directory *directory_open(struct directories *table, const char *path, int flags);
/* How many directories, from this one up, this run has made. */
unsigned directory_made_depth(const struct directory *directory);
void directories_release(struct directories *table);
