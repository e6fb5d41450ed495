/*
 * The path being written: what is there, and whether the request's policy on links, special files
 * and --beneath lets it be written.
 */
#pragma once

#include "fs/walk.h"
#include "write/job.h"

enum target_kind {
    TARGET_MISSING, /* its directory may be missing too, with --parents */
    TARGET_FILE,
    TARGET_OBSTACLE, /* a link or special file that a new file is to replace */
    TARGET_STREAM,
};

struct target {
    struct walk walk;
    enum target_kind kind;
    int descriptor; /* for a stream: the inherited descriptor that the path means, or -1 */
    int fd; /* for a file, after target_open(): carries the lock; -1 if it cannot be opened */
    bool readable; /* through `fd` */
};

#define TARGET_INIT ((struct target){.walk = WALK_INIT, .descriptor = -1, .fd = -1})

/* Looks at the path afresh, releasing what `target` held. */
bool target_examine(struct job *job, struct target *target);
/* Opens a file for reading. One that may only be written is opened for that, if `or_write`. */
bool target_open(struct job *job, struct target *target, bool or_write);
/* Fails, naming the purpose, unless the old content can be read. */
bool target_require_readable(struct job *job, const struct target *target, const char *purpose);
/* The rights that a file beside the target may give others without exposing anything. */
mode_t target_tolerated_rights(const struct job *job, const struct target *target);
void target_release(struct target *target);

enum sameness {
    SAME_INODE,
    SAME_ATTRIBUTES, /* and owner, mode and link count */
    SAME_CONTENT,    /* and size and times */
};

/* Walks the path again. Updates the facts if it leads to the same place; else target_changed. */
bool target_confirm(struct job *job, struct target *target, enum sameness sameness);

enum path_use {
    PATH_OF_TARGET,
    PATH_OF_BACKUP,
    PATH_OF_FENCE, /* --beneath */
};

/* Walks a path under the request's policy on links. Any end but WALK_FAILED is a success. */
bool target_walk(struct job *job, const char *path, enum path_use use, struct walk *walk);
