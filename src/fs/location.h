/*
 * Where a path has led, held as cheaply as it can be: the directory is shared, and the object costs
 * one descriptor at most.
 */
#pragma once

#include "fs/directory.h"

struct location {
    struct walk walk;            /* its `directory_fd` is the shared one; its `fd` may be closed */
    struct directory *directory; /* NULL until it is set */
    struct abilities can;        /* of the file's mount, which may not be the directory's */
    int fd;                      /* a regular file, once it is opened; or -1 */
    bool readable;               /* through `fd` */
};

#define LOCATION_INIT ((struct location){.walk = WALK_INIT, .fd = -1})

static inline const struct node *location_node(const struct location *at)
{
    return &at->walk.target.node;
}

static inline bool location_is_file(const struct location *at)
{
    return at->walk.end == WALK_FOUND && S_ISREG(location_node(at)->mode);
}

/* As the caller would name it, with no link in it. */
MUST_USE char *location_real_path(const struct location *at);

/* Takes over a walk that has not failed. The file stays open, if it is. */
void location_set(struct location *at, struct directories *table, struct walk *walk);
/*
 * Looks at a name in the directory of `sibling` with one call, and keeps no descriptor. Returns
 * false unless that shows a regular file on the same mount, or nothing.
 */
bool location_set_beside(struct location *at, const struct location *sibling, const char *name);
/*
 * Opens a regular file for reading, or else, if `or_write`, for writing. One that may not be opened
 * is no failure. A name that holds another file by now is ESTALE.
 */
MUST_USE int location_open(struct location *at, bool or_write);
/* Some descriptor of the object, perhaps O_PATH, which the location goes on owning. */
MUST_USE int location_handle(struct location *at);
/* Looks at the object again. */
MUST_USE int location_refresh(struct location *at);
/* Closes every descriptor of the object. */
void location_close(struct location *at);
void location_release(struct location *at);
