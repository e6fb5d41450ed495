/*
 * Which files are mounted somewhere else, in any mount namespace that has a process in /proc. Such
 * a mount keeps the inode, and so would keep the old content after a rename.
 */
#pragma once

#include "fs/mounted_names.h"
#include "fs/node.h"

#include <pthread.h>
#include <stdatomic.h>

/* Start from all zeros. */
struct bind_mounts {
    struct mounted_names names; /* rule out nearly every file, and spare the tables */
    struct bind_mount *mounts;
    size_t count;
    double begun; /* when the reading began, or 0 */
    bool has_tables, used, reading;
    atomic_bool abandoned;
    pthread_t thread;
};

/* Begins to read the mounts in the background. Release them before a wait, in which they could
 * change. */
void bind_mounts_read_ahead(struct bind_mounts *table);
/*
 * Whether `file`, whose path without links is `path`, is the source of a mount. One that was made
 * in a user namespace counts only if root made that, or it maps the caller or the file's owner:
 * otherwise any user could decide how other people's files are written.
 */
bool bind_mounts_include(struct bind_mounts *table, const char *path, const struct node *file);
void bind_mounts_release(struct bind_mounts *table);
