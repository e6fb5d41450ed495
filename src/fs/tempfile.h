/*
 * Private files that either become something or vanish.
 *
 *     tempfile_create, write to `fd`, [tempfile_link], sync, tempfile_close, tempfile_rename
 *
 * and tempfile_discard in any case: it is harmless twice, and after a rename. A file starts with no
 * name where the system allows. Its name, once it has one, follows from the target's, so that what
 * a killed run leaves can be found without listing the directory. It is locked for as long as it
 * lives, which tells such litter from the file of a run that is still going.
 */
#pragma once

#include "fs/node.h"

#include <limits.h>

#define TEMP_PREFIX ".safewrite-"

struct temp_name {
    char text[NAME_MAX + 1];
};

/* TEMP_PREFIX, 16 digits that stand for `target_name`, a dash and the role. */
struct temp_name temp_name(const char *target_name, const char *role);

enum temp_naming {
    TEMP_NAME_IF_NEEDED,
    TEMP_NAME_NEVER, /* for a directory that would not let the name go again */
    TEMP_NAME_AT_ONCE,
};

struct tempfile {
    int directory; /* our own descriptor; -1 for a file in memory */
    int fd;        /* for writing; -1 once closed */
    int hold;      /* for reading, and the lock; outlives `fd` and the rename */
    struct temp_name name;
    bool named;
    struct node born_as; /* some file systems impose an owner or a mode */
};

#define TEMPFILE_INIT ((struct tempfile){.directory = -1, .fd = -1, .hold = -1})

/* A name that somebody else holds is replaced by a random one. */
MUST_USE int tempfile_create(struct tempfile *file, int directory, struct temp_name name,
                             enum temp_naming naming, mode_t mode);
MUST_USE int tempfile_create_in_memory(struct tempfile *file);
/* Makes the file a second name of what `existing` names in `directory`. It has no descriptors. */
MUST_USE int tempfile_alias(struct tempfile *file, int directory, struct temp_name name,
                            const char *existing);
/* Changes where a file that has no name yet will get one. */
MUST_USE int tempfile_redirect(struct tempfile *file, int directory, struct temp_name name);

/* Gives the file its temporary name, if it has none yet. */
MUST_USE int tempfile_link(struct tempfile *file);
/* Closes `fd` and reports what that has to say. Until then the file could not be executed. */
MUST_USE int tempfile_close(struct tempfile *file);
/*
 * Gives the file its final name in the same directory. Unless `replace`, a name that exists is
 * EEXIST. A file that never had a name is linked instead, and cannot replace.
 */
MUST_USE int tempfile_rename(struct tempfile *file, const char *name, bool replace);
void tempfile_discard(struct tempfile *file);

/* Removes the regular file `name` if `owner` has it and no run is using it. */
void tempfile_sweep(int directory, struct temp_name name, uid_t owner);
