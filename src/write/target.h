/*
 * A path being written: what is there, what the request asks of it, and what there is to report.
 *
 * A function that takes a target and returns false has filled its `error`, or set `moved`.
 */
#pragma once

#include "fs/identity.h"
#include "fs/location.h"
#include "fs/side_lock.h"
#include "recover/cleanup.h"
#include "write/context.h"
#include "write/request.h"

/* How often a path that keeps changing is looked at. Losing a race for the lock does not count. */
enum {
    MAX_LOOKS = 10
};

enum target_kind {
    TARGET_MISSING, /* its directory may be missing too, if that can be made */
    TARGET_FILE,
    TARGET_OBSTACLE,  /* a link or special file that is to be replaced or removed */
    TARGET_DIRECTORY, /* for a change that is about one */
    TARGET_STREAM,
};

/* A directory of a listed tree. Under --from=DIR its counterpart may be made without --parents. */
struct tree_directory {
    struct tree_directory *parent;
    mode_t mode;
    dev_t device;
    ino_t inode;
    unsigned depth;
    bool holds_members; /* something in it is copied, so it is made on the way to that */
    bool stays;         /* under --delete: something below it is not removed */
};

/* What write/lock.h holds, beside the lock on `at.fd`. */
struct lock {
    bool taken;
    int failure; /* why other writers are not held off after all, or 0 */
    struct side_lock queue, name;
    int other; /* the directory, or a second descriptor of the file; or -1 */
};

#define LOCK_INIT ((struct lock){.queue = SIDE_LOCK_INIT, .name = SIDE_LOCK_INIT, .other = -1})

struct target {
    char *path;
    struct directory *anchor; /* if set, `path` starts there */
    const struct tree_directory *tree;
    size_t literal_tail; /* the length of the path below TARGET, if no link there may be followed */
    mode_t source_mode;  /* for --mode=source, once the source is open */
    const struct write_request *request;
    struct context *context;
    bool listed; /* --filter has its name from a list, where a slip must not make a new file */

    struct location at;
    enum target_kind kind;
    int descriptor;        /* for a stream: the inherited descriptor that the path means, or -1 */
    bool links_may_differ; /* its link count and change time are no sign of another writer */
    bool shares_inode;     /* with another target of the set */
    bool recovered;        /* --recover has found an interrupted write, and dealt with it */
    struct lock lock;
    uint64_t checksum; /* see target_remember_content() */

    const char *moved; /* how it has changed under us, so that it must be looked at again */
    struct error error;
    struct warnings warnings;
};

struct target target_new(const char *path, const struct write_request *request,
                         struct context *context);
/* The lock has been released. */
void target_release(struct target *target);

static inline const struct node *target_node(const struct target *target)
{
    return location_node(&target->at);
}

static inline bool target_is_link(const struct target *target)
{
    return target->kind == TARGET_OBSTACLE && S_ISLNK(target_node(target)->mode);
}

/* Notes that another target of the set is a hard link to this file, and will alter its count. */
void target_share_inode(struct target *target);
/* What needs the target to exist, such as "--must-exist"; or NULL. */
const char *target_needed_by(const struct target *target);
/* "it does not exist", or that a link leads to where nothing does. */
MUST_USE char *target_explain_missing(const struct target *target);
/* Opens a file for reading. One that may only be written is opened for that, if `or_write`. */
bool target_open(struct target *target, bool or_write);

/* Whether the name is seen to hold something other than at the last look. */
bool target_was_altered(const struct target *target);

/* What the first directory that is missing on the way stands for under --from=DIR, or NULL. */
const struct tree_directory *target_missing_counterpart(const struct target *target);

/* What --owner and --mode make of the attributes that the file would otherwise have. */
struct attributes target_attributes(const struct target *target, struct attributes otherwise);
/* The rights that a file beside the target may give others without exposing anything. */
mode_t target_tolerated_rights(const struct target *target);

/* For removing the litter of dead runs that were writing this target. */
struct sweep target_sweep(struct target *target);

/* Sets `moved`, and returns false. */
bool target_moved(struct target *target, const char *why);
/* Turns `moved` into an error. */
void target_fail_moved(struct target *target);

/* Fails if the request names the mode or the owner, and that is among the `lost` aspects. */
bool target_check_requested(struct target *target, unsigned lost);
/* The aspects of the target whose ids may be unmapped, and must not be copied. */
unsigned unmapped_aspects(const struct target *target, struct owner given);
bool target_capture_identity(struct target *target, struct identity *identity);
