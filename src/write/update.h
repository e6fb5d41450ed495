/* One target on its way from old to new. It knows nothing of the other updates of its set. */
#pragma once

#include "journal/record_store.h"
#include "write/content/producers.h"
#include "write/content/stage.h"
#include "write/content/tree.h"

/*
 * Each state is reached from the one before it.
 *
 *     state      locked  on disk, beside the target           the target holds
 *     NAMED      no      perhaps its input                    old
 *     EXAMINED   no      perhaps its input                    old
 *     LOCKED     yes     perhaps its input; no older litter   old
 *     STAGED     yes     the new content                      old
 *     PREPARED   yes     that, a way back, and the backup     old
 *     APPLYING   yes     the same, and the record's marker    old, new or a mix
 *     APPLIED    yes     the same                             new
 *     COMMITTED  yes     litter only                          new
 */
enum update_state {
    UPDATE_NAMED,
    UPDATE_EXAMINED,
    UPDATE_LOCKED,
    UPDATE_STAGED,
    UPDATE_PREPARED,
    UPDATE_APPLYING,
    UPDATE_APPLIED,
    UPDATE_COMMITTED,

    /* The ways to end without that. */
    UPDATE_UNCHANGED,   /* there was nothing to write */
    UPDATE_PREDICTED,   /* a dry run would have written it */
    UPDATE_REPEATED,    /* an earlier update has the same file */
    UPDATE_DROPPED,     /* it has failed, and the others go on */
    UPDATE_ROLLED_BACK, /* from APPLYING or APPLIED */
    UPDATE_STUCK,       /* likewise, but the way back has failed */
};

/* The new content, and what is known of it. */
struct input {
    const struct source *source;
    struct tree_item origin;     /* its source, or what --delete removes, as a listing saw it */
    struct tree_top *origin_top; /* DIR, which the set holds open */
    struct producers *producers; /* of an inherited descriptor, until that is read; or NULL */

    struct stage stage;
    struct stage *edited; /* under --line or --block, the content that the input leads to */
    off_t size;
    mode_t creation_mode; /* what a new target starts from, before the umask */
    bool spoilt;          /* part of it has been taken, and it has not passed its checks */
    bool vouched;         /* a command has exited 0, or a regular file has ended */
    bool blank;           /* one newline, which is what echo makes of nothing */
    bool may_be_stale;    /* its producer may have read the target while that was torn */
    bool accepted;        /* it has passed its checks */
    bool identical;       /* the target has this content, mode and owner already */
};

/* How the content gets there. */
struct plan {
    const struct op *op;
    void *work; /* the operation's own */
    struct choice choice;
    struct obstacles obstacles;
    struct identity found;    /* the target's, when the plan was made */
    struct timespec found_at; /* its change time then */
    struct identity identity; /* that the target is to have */
    struct backup *backup;
};

/* What this run leaves for a later recovery, and what earlier runs have left for this one. */
struct update_recovery {
    struct journal_file marker;
    bool keeps_evidence;       /* the write is unresolved, so a later run needs its files */
    bool deferred;             /* it is a member of an interrupted set that is not recovered yet */
    bool supersedes;           /* the new content replaces a file that could not be recovered */
    struct undo_list obsolete; /* the copies of that, which are retired once the write stands */
};

/* What the result is derived from. */
struct update_report {
    enum action action;
    struct attributes attributes;
    bool was_read; /* a command, script or edit has been at the target */
    bool touched;  /* there is something to roll back */
    bool synced;
    struct error late_error; /* of a sync that can no longer stop the write */
    char *obstruction;       /* why it is stuck */
    char *advice;            /* and what can be done about that, or NULL */
    char *backup_path;
    char *sha256, *current_sha256;
    struct bytes diff;
};

struct update {
    struct target target;
    struct own_request *own_request; /* the target's, unless it has that of its part */
    enum update_state state;         /* only update_enter() changes it */
    const struct target *previous;   /* that of the update before it, or NULL */
    bool verified;                   /* a script is to judge the write */
    bool recorded;       /* it may have to go back after it was applied, even by another run */
    bool directory_goes; /* the directory that it lies in is removed too */
    bool plan_again;     /* applying has shown an obstacle, which is in `learnt` */
    struct obstacles learnt;

    struct input input;
    struct plan plan;
    struct update_recovery recovery;
    struct update_report report;
};

/* Asserts that the state may follow the present one, and that what it promises is true. */
void update_enter(struct update *update, enum update_state state);
/* Whether it is still on its way. */
bool update_is_active(const struct update *update);
/* The stage that holds the new content, or under --append what is added. */
struct stage *update_content(struct update *update);
/* The size that the target is to have. */
off_t update_final_size(struct update *update);
/* Writes all that the target is to hold into an empty file: under --append, the old content too. */
MUST_USE int update_copy_content(struct update *update, int to, bool write_back, bool unshared);

/* Until the record is there, a run that shares no lock with us may take our file for litter. */
bool update_confirm_kept(struct update *update, const struct directory *directory,
                         const char *name);
/* Between steps: closes the descriptors that a set cannot afford, or that a server would mind. */
bool update_park(struct update *update);
/* Sets `moved` if the target is no longer what the plan was made from. */
bool update_confirm_plan(struct update *update);
