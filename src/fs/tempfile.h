/*
 * Private files that either become something or vanish.
 *
 *     tempfile_create, write to `fd`, [tempfile_link], sync and close `fd`, tempfile_rename
 *
 * and tempfile_discard in any case: it is harmless twice, and after a rename. A file starts with no
 * name where the system allows. Its name, once it has one, follows from the target's, so that what
 * a killed run leaves can be found without listing the directory. It is locked while it is named
 * and open, which tells such litter from the file of a run that is still going. A file can be
 * parked, with no descriptor, by a run whose lock on the target keeps other runs from sweeping it.
 */
#pragma once

#include "fs/directory.h"

#include <limits.h>

#define TEMP_PREFIX ".safewrite-"

enum {
    TEMP_ID_DIGITS = 16,
    TEMP_STEM_LENGTH = sizeof TEMP_PREFIX - 1 + TEMP_ID_DIGITS
};

struct temp_name {
    char text[NAME_MAX + 1];
};

/*
 * A stem and, unless the role is NULL, "-ROLE~". Programs that read a whole directory skip either
 * dot files or names that end in a tilde, so a working file is both. The stem is TEMP_PREFIX and
 * digits that stand for `target_name`. A stem stands for itself, so a target that is known only by
 * its working files can be named.
 */
struct temp_name temp_name(const char *target_name, const char *role);
/* For a name that was kept as a string. */
struct temp_name temp_name_of(const char *text);
/* Adds "-SUFFIX" to a name, before its tilde if it has one. */
struct temp_name temp_name_extend(const char *name, const char *suffix);
/* The name without its tilde, as it stands beside evidence of the older formats. */
struct temp_name temp_name_untilded(const char *name);
/* Gives a name another stem, at random. */
void temp_name_randomize(char *name);
/* Whether `name` begins with a stem. */
bool temp_name_has_stem(const char *name);
bool temp_name_is_stem(const char *name);

enum temp_naming {
    TEMP_NAME_IF_NEEDED,
    TEMP_NAME_NEVER, /* for a directory that would not let the name go again */
    TEMP_NAME_AT_ONCE,
    TEMP_NAME_TO_PARK, /* at once, and not locked */
};

struct tempfile {
    struct directory *directory; /* NULL for a file in memory */
    int fd;                      /* for writing; -1 once closed */
    int hold;                    /* for reading, and the lock; outlives `fd` and the rename */
    char *name;
    bool named;
    struct node node; /* as it was made, or parked; some file systems impose an owner or a mode */
};

#define TEMPFILE_INIT ((struct tempfile){.fd = -1, .hold = -1})

/* A name that somebody else holds is replaced by a random one. */
MUST_USE int tempfile_create(struct tempfile *file, struct directory *directory,
                             struct temp_name name, enum temp_naming naming, mode_t mode);
MUST_USE int tempfile_create_in_memory(struct tempfile *file);
/* Makes a symbolic link instead. It has no descriptors, and `node` is the caller's to fill. */
MUST_USE int tempfile_create_link(struct tempfile *file, struct directory *directory,
                                  struct temp_name name, const char *text);
/* Makes the file a second name of what `existing` names in `directory`. It has no descriptors. */
MUST_USE int tempfile_alias(struct tempfile *file, struct directory *directory,
                            struct temp_name name, const char *existing);
/* Changes where a file that has no name yet will get one. */
void tempfile_redirect(struct tempfile *file, struct directory *directory, struct temp_name name);

/*
 * Gives the file its temporary name, if it has none yet. Where that is refused, a named copy takes
 * its place, so this comes before any attribute is set.
 */
MUST_USE int tempfile_link(struct tempfile *file);
/* Gives the file one more name, which is the caller's to remove. */
MUST_USE int tempfile_link_as(const struct tempfile *file, int directory, const char *name);
/* Closes `fd` and reports what that has to say. Until then the file could not be executed. */
MUST_USE int tempfile_close(struct tempfile *file);

/* Closes both descriptors of a file that has a name. */
MUST_USE int tempfile_park(struct tempfile *file);
/* Opens `hold`, and `fd` too if `for_writing`. A name that holds another file is ENOENT. */
MUST_USE int tempfile_unpark(struct tempfile *file, bool for_writing);

/* Fails with ENOENT if the name holds another file: others may be able to write the directory. */
MUST_USE int tempfile_check_name(struct tempfile *file);
/*
 * Gives the file its final name in the same directory. Unless `replace`, a name that exists is
 * EEXIST. A file that never had a name is linked instead, and cannot replace.
 */
MUST_USE int tempfile_rename(struct tempfile *file, const char *name, bool replace);
/*
 * For a file system without RENAME_NOREPLACE: a name that exists is EEXIST. Only a lock keeps
 * others out between the look and the rename.
 */
MUST_USE int rename_after_look(int from_directory, const char *from, int directory, const char *to);
/* Swaps the file with what `name` holds, where the file system can. */
MUST_USE int tempfile_exchange(struct tempfile *file, const char *name);
/* Returns false if the name could not be removed. */
bool tempfile_discard(struct tempfile *file);

/* Removes the regular file `name` if `owner` has it and no run has it open. */
void tempfile_sweep(const struct directory *directory, const char *name, uid_t owner);
