/*
 * Whether an existing file can be replaced by rename and stay the same file. Pure functions, shared
 * by the write itself, by --dry-run and by checkperm's `save`.
 */
#pragma once

#include "access/rules.h"
#include "fs/identity.h"

enum strategy {
    STRATEGY_AUTO,
    STRATEGY_ATOMIC,
    STRATEGY_INPLACE,
    STRATEGY_RENAME,
    STRATEGY_STREAM,
};

/* Why a write goes in place; the first that applies is the one reported. */
enum reason {
    REASON_NONE,
    REASON_REQUESTED,
    REASON_APPEND,
    REASON_MOUNTPOINT,
    REASON_HARDLINKS,
    REASON_DIRECTORY,
    REASON_UNMAPPED_ID,
    REASON_MOUNTED,
    REASON_IN_USE,
    REASON_HIDDEN_IDENTITY,
    REASON_OWNER,
    REASON_GROUP,
    REASON_MODE,
    REASON_ACL,
    REASON_XATTR,
    REASON_FLAGS,
    REASON_FILE_SYSTEM,
};

/* What stands in the way of a rename. */
struct obstacles {
    bool mountpoint, hardlinks, directory, unmapped_id;
    bool mounted, in_use; /* another program holds it: see write/holders.h */
    bool hidden_identity; /* its file system would not show an ACL or another link */
    bool risky_rename;    /* a reason only where the choice is ours */
    unsigned lost; /* the aspects that a new inode cannot be given: tried, or else predicted */
};

struct choice {
    enum strategy strategy; /* STRATEGY_AUTO if the one asked for is impossible */
    enum reason reason;     /* REASON_NONE if nothing stands in the way */
};

/*
 * All that is known before trying. The directory's mode and ACL count only if `by_rules`: a real
 * write learns more from making an entry there.
 */
struct obstacles obstacles_in_place(const struct user *user, const struct walk *walk,
                                    bool by_rules);
/* The aspects of `wanted` that the user could not give a file of their own in `directory`. */
unsigned predict_lost_aspects(const struct user *user, const struct node *directory,
                              const struct identity *wanted);
/* Whether a file whose `identity` shows no ACL may yet have one on its server. */
bool may_hide_acl(const struct object *file, const struct identity *identity);
struct choice choose_strategy(enum strategy asked, bool appending, struct obstacles obstacles);
bool choice_renames(struct choice choice);

/* Whether the target is an interface of the kernel or /dev/null: written to, never replaced. */
bool target_is_stream(const struct walk *walk);

/* Public names; NULL for STRATEGY_AUTO and REASON_NONE. */
const char *strategy_name(enum strategy strategy);
const char *reason_name(enum reason reason);
/* A clause such as "it has other hard links". */
const char *reason_text(enum reason reason);
