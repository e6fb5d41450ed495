/*
 * One member of a set whose run has died. A record only says where to look: a member is touched on
 * the strength of the marker that was left for it, and of nothing else.
 */
#pragma once

#include "journal/evidence.h"
#include "write/target.h"

enum standing {
    STANDING_OLD,
    STANDING_NEW,
    STANDING_MIXED,
    STANDING_EDITED, /* since; the old file can be forced back */
    STANDING_LOST,   /* there is no way back for it, or nothing shows that it is a member */
};

struct dead_member {
    const struct record_member *entry;
    const struct digest *record;
    struct directory *home; /* of the record */
    struct target target;
    bool marked;
    uid_t marker_owner;
    const struct directory *marker_directory;
    enum standing standing;
    bool superseded; /* it is left as it is, for whole new content */
    const char *why_lost;
};

/* Looks for its marker. */
MUST_USE int dead_member_check(struct dead_member *member);
/* With the lock, if it is marked. */
MUST_USE int dead_member_judge(struct dead_member *member, bool forcing);
/* Leaves it whole: new if `keep_new`, else old. Its name is on disk after the next sync. */
MUST_USE int dead_member_settle(struct dead_member *member, bool keep_new, bool forcing,
                                struct target *reporter);
/* Moves the old file of one that is superseded out of the way of any sweep, and says where to. */
MUST_USE int dead_member_spare_old_file(struct dead_member *member, struct entry *spared);
/* Does the same for the backup of one that is lost, if settling could not give that its name. */
MUST_USE int dead_member_spare_backup(struct dead_member *member, struct entry *spared);
/* Once the record is gone. The undo copy of one that is lost or superseded stays. */
void dead_member_clear(struct dead_member *member);
/* Once no lock is left in them: removes the empty directories that were made for it. */
void dead_member_remove_directories(struct dead_member *member);
