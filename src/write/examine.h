/*
 * Walking a target's path. A target that passes is one that the request's policy on links, special
 * files and --beneath lets be written.
 */
#pragma once

#include "write/target.h"

/* Looks at the path afresh. */
bool target_examine(struct target *target);
/* The same, by way of a target that has just been examined, if both paths name one directory. */
bool target_examine_after(struct target *target, const struct target *previous);

enum sameness {
    SAME_INODE,
    SAME_ATTRIBUTES, /* and owner, mode and link count */
    SAME_CONTENT,    /* and size and times */
};

/* Where times can change by themselves, lets SAME_CONTENT go by the file's present content. */
void target_remember_content(struct target *target);
/* Updates the facts if the path leads to the same place; else sets `moved`. */
bool target_confirm(struct target *target, enum sameness sameness);

enum path_use {
    PATH_OF_TARGET,
    PATH_OF_BACKUP,
    PATH_OF_BENEATH, /* --beneath */
    PATH_OF_SOURCE,  /* what a link under --from=DIR leads to */
};

/* Walks a path under the request's policy on links. Any end but WALK_FAILED is a success. */
bool target_walk(struct target *target, const char *path, enum path_use use, struct walk *walk);
