/*
 * Settling a set whose run has died, from any one of its members: all old, or all new.
 *
 * It follows the order of a write: lock every member, put them all right, sync, remove the record,
 * and only then the rest. So it can be killed at any point, and run again.
 */
#pragma once

#include "journal/evidence.h"
#include "write/set.h"

enum settlement {
    SETTLEMENT_FAILED,   /* `start` has the error */
    SETTLEMENT_DONE,     /* or another run is at it; either way, look again */
    SETTLEMENT_DEFERRED, /* nothing was touched, and the record stays for now */
};

/* Where a run has come upon a record. */
struct lead {
    struct update *start;
    struct digest record;
    struct entry marker;
    bool in_place;
};

/*
 * No target of `set` is locked. If `final`, its input is at hand, and whole new content supersedes
 * an edit that was made since.
 */
enum settlement recover_set(struct set *set, struct lead *lead, struct found_record *found,
                            bool final);
