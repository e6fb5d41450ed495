/*
 * A directory that a walk takes for "/": that of an unpacked image, or that of another process.
 * Wherever one is asked for, NULL means the caller's own. src/access/viewpoint.h opens them.
 */
#pragma once

#include "fs/node.h"

struct accounts;

struct root {
    int fd; /* O_PATH */
    struct node node;
    char *path; /* absolute: how the caller gets there */

    int start_fd;     /* O_PATH: where a relative path starts */
    char *start_path; /* as it is called inside */

    /*
     * The process's directory in /proc, or -1 for an image. A walk for a process goes wherever the
     * kernel would take it. A walk in an image only ever descends from `fd`, so nothing leads out.
     */
    int process_fd;
    bool ignores_own_mount;          /* the options of the mount that holds it do not count */
    const struct accounts *accounts; /* who owns things there, or NULL for the system's users */
};

static inline bool root_is_image(const struct root *root)
{
    return root != NULL && root->process_fd < 0;
}

/* The path by which the caller reaches what has the absolute path `inside`. */
MUST_USE char *root_real_path(const struct root *root, const char *inside);
/* The part of `path` below the directory `top`, starting with a slash; NULL if it lies outside. */
const char *path_below(const char *top, const char *path);
