/*
 * A file that is kept under a temporary name until the commit: the old file, or an earlier backup.
 *
 * While a --verify script runs, that name is a private directory with the file inside. A program
 * such as logrotate reads every regular file in a directory, whatever it is called.
 */
#pragma once

#include "fs/sync.h"

struct kept {
    const struct directory *parent;
    const char *outer_name;
    int enclosure; /* the private directory, or -1 */
    uid_t enclosure_owner;

    int directory; /* with `name`, where the file is */
    const char *name;
    struct node node;
};

#define KEPT_INIT ((struct kept){.enclosure = -1})

/* Links or moves `from` into a new directory `name`, and syncs that. After a failure it is gone. */
MUST_USE int kept_enclose(const struct syncer *syncer, const struct directory *parent,
                          const char *from, const char *name, bool moves);
/* Returns whether there is a file at `name`, or enclosed there. */
MUST_USE int kept_find(struct kept *kept, const struct directory *parent, const char *name);
/* The same for the run that has put it there, which knows if it is enclosed. It may be of any type.
 */
MUST_USE int kept_find_own(struct kept *kept, const struct directory *parent, const char *name,
                           bool enclosed);
/* Renames a file that was found to `to`, in the parent. Unless it `replaces`, that can be EEXIST.
 */
MUST_USE int kept_move_back(const struct kept *kept, const char *to, bool replaces);
/* Removes whatever kept_find() would find, and any enclosure. A missing name is no failure. */
MUST_USE int kept_remove(const struct directory *parent, const char *name);
void kept_release(struct kept *kept);
