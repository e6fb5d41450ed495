/*
 * What to do about an interrupted write. This is the only place that decides it, and it makes no
 * system call. A file that was written alone is a set of one.
 *
 * Unless the mode is RECOVERY_MODE_DISCARD, no step destroys the last copy of anything.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum recovery_mode {
    RECOVERY_MODE_PLAIN,
    RECOVERY_MODE_FORCE,
    RECOVERY_MODE_DISCARD,
};

struct situation {
    enum recovery_mode mode;
    bool pending;      /* the write had begun, and was neither committed nor rolled back */
    bool needs_commit; /* it had yet to pass --verify, or to name its backups */
    bool in_doubt;     /* that it is not pending is known only from a record that is missing */
    bool incomplete;   /* its record, or a directory that this names, cannot be used */
};

enum condition {
    CONDITION_UNKNOWN,
    CONDITION_OLD,
    CONDITION_NEW,
    CONDITION_EXTENDED, /* a whole append, behind which others have added more */
    CONDITION_TORN,
    CONDITION_EDITED,
};

enum recovery_step {
    RECOVERY_STEP_LEAVE,  /* nothing is done to the file, and its undo copy stays */
    RECOVERY_STEP_KEEP,   /* the file stays as it is, and the way back goes */
    RECOVERY_STEP_RETIRE, /* the file stays as it is, and the way back is saved */
    RECOVERY_STEP_RESTORE,
    RECOVERY_STEP_DISPLACE,  /* what the file holds is saved, and then it is restored */
    RECOVERY_STEP_SUPERSEDE, /* it is left for the caller's new content, and the old is saved */
    RECOVERY_STEP_ABANDON,   /* it should go back and cannot, so the old content is saved */
    RECOVERY_STEP_BLOCK,     /* it is why nothing is done */
};

struct member_state {
    enum condition condition;
    bool can_restore;
    bool has_successor;      /* the caller brings whole new content for it */
    enum recovery_step step; /* out */
};

enum decision {
    DECISION_REFUSE,
    DECISION_CLEAN_UP,
    DECISION_KEEP_NEW,
    DECISION_ROLL_BACK,
    DECISION_ROLL_BACK_PART, /* the write stays unresolved, with all of its evidence */
    DECISION_DISCARD,
};

enum decision decide(struct situation situation, struct member_state members[], size_t count);
bool step_changes_file(enum recovery_step step);
