/*
 * Resolves a path one component at a time, by descriptors, as the kernel would.
 *
 * Nothing is opened for reading or writing, and every fact comes from a descriptor, so the result
 * describes real objects however the path changes meanwhile. The walk applies no policy: it
 * records what it passed, and src/access judges that record.
 */
#pragma once

#include "fs/acl.h"
#include "fs/mount_table.h"
#include "fs/node.h"

#include <limits.h>

/* All that the kernel's permission checks look at. */
struct object {
    char *path; /* absolute inside its root and free of links, for messages only */
    struct node node;
    struct mount mount;
    struct acl acl;                        /* read only by a walk with `read_acls` */
    const struct mount_entry *mount_entry; /* likewise, and otherwise NULL */
    const struct root *root;               /* that of the walk that found it */
    bool loses_capabilities; /* only in a state that checkperm plans: `setcap -r` has been run */
};

enum step_kind {
    STEP_SEARCH, /* a name was looked up in this directory */
    STEP_FOLLOW, /* this link, found in the directory of the step before, was followed */
};

struct step {
    enum step_kind kind;
    struct object object;
    bool last_component; /* for a link: nothing of the path came after it */
};

enum walk_end {
    WALK_FOUND,          /* `target` and `fd` are set */
    WALK_MISSING,        /* the last component is not in the directory */
    WALK_PARENT_MISSING, /* an earlier one is not */
    WALK_FAILED,         /* see `errnum`; after EACCES, the last step is the one that refused us */
};

struct walk_options {
    bool keep_last_link; /* a link at the end is the target, unless a slash follows it */

    bool read_acls;
    const struct root *root; /* or NULL; it must outlive the walk */
    size_t literal_tail;     /* in this many bytes at the path's end, a link to follow is ELOOP */
};

struct walk {
    enum walk_end end;
    int errnum; /* what the kernel says of the path: 0, ENOENT, ENOTDIR, ELOOP, EACCES... */

    struct step *steps;
    size_t step_count;

    int directory_fd;        /* O_PATH: where the last look-up was made */
    char name[NAME_MAX + 1]; /* what it looked for; "." for "/" */
    int fd;                  /* O_PATH: the target, or -1 */
    struct object target;    /* `path` is always set: where the whole path leads, or would */

    bool wants_directory; /* the path ends in a slash */
    bool followed_link;
    bool dangles;  /* the last name that was looked up came from the text of a link */
    bool nameless; /* the target was reached by a /proc link, and its directory is unknown */
};

#define WALK_INIT ((struct walk){.directory_fd = -1, .fd = -1})

/* A relative path starts at the current directory, or the root's. Always release the result. */
struct walk walk_path(const char *path, struct walk_options options);
/* The same from a directory that is open, and has `directory_path`. */
struct walk walk_at(int directory, const char *directory_path, const char *path,
                    struct walk_options options);
/* Looks at a name in such a directory, without following it. */
struct walk walk_name(int directory, const char *path, const char *name);
/* The same, in the directory where `walk` ends. */
struct walk walk_sibling(const struct walk *walk, const char *name);
/* Saves memory: unless a link was followed, forgets every step but the last. */
void walk_forget_route(struct walk *walk);
void walk_release(struct walk *walk);

/* The directory of `directory_fd`. Every walk that did not fail has one. */
const struct object *walk_directory(const struct walk *walk);
/* Whether both end at the same entry of the same directory, with the same object or none. */
bool walk_same(const struct walk *a, const struct walk *b);
/* Whether the walk ends in `ancestor` or below it, judged by climbing ".." up to its root. */
MUST_USE int walk_ends_beneath(const struct walk *walk, const struct node *ancestor);

/*
 * Opens the target by its name, never through a link and never waiting on a FIFO unless `flags`
 * lacks O_NONBLOCK. If the name no longer holds that object with that owner: ESTALE.
 */
MUST_USE int walk_open(const struct walk *walk, int flags);
/*
 * These open the object of an O_PATH descriptor for reading, sparing its access time if they may.
 * No name is looked up, so no FIFO or device can be swapped in. A regular file needs /proc.
 */
MUST_USE int reopen_directory(int fd);
MUST_USE int reopen_file(int fd);

/* Gathers the facts about a descriptor. On success the object owns a copy of `path`. */
MUST_USE int object_of(int fd, const char *path, bool read_acl, struct object *object);
/* The same, leaving `path` alone. A `neighbour` gives the root, and saves calls on its mount. */
MUST_USE int object_describe(int fd, const struct object *neighbour, bool read_acl,
                             struct object *object);
struct object object_copy(const struct object *object);
/* Whether it has lost its last name. Not every remote file system counts links. */
bool object_was_removed(const struct object *object);
void object_release(struct object *object);
