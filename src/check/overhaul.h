/*
 * One set of changes that makes a whole run pass.
 *
 * A change for one check can break another, even one that passes today. So the run is repeated as
 * if the changes had been made, and each new failure adds its demands, until none is new. An inode
 * whose demands conflict is left alone, as is whatever was to be changed only for their sake,
 * and whatever would make a check fail that passes today.
 * Memory grows with the number of failures, not of checks.
 */
#pragma once

#include "check/demand.h"
#include "check/report.h"

/* An inode of which something is demanded. */
struct overhauled {
    struct object found, wanted;
    struct address address;
    struct demands demands;
    char *askers;   /* the checks that they came from, in words */
    bool unsettled; /* some are new */
    bool in_conflict;
};

/* Start from all zeros, but for `protections`. */
struct overhaul {
    const struct protections *protections;
    struct overhauled **inodes; /* in the order in which they were met */
    size_t inode_count;
    char **leftovers; /* each result of this round that is not ok, in words */
    size_t leftover_count;

    void *index;        /* of the inodes, for tsearch(3) */
    void *old_failures; /* likewise: the checks that failed before any change */
    unsigned round, stage;
    bool new_conflict;
};

/* A reporter's `show`; the context is the overhaul. */
void overhaul_note(void *context, const struct report *report);
/* Ends a round. Returns whether the run must be repeated; if not, the leftovers are final. */
bool overhaul_next_round(struct overhaul *overhaul);
void overhaul_release(struct overhaul *overhaul);

/* These change facts to what they would be afterwards. With NULL they do nothing. */
void overhaul_pretend(const struct overhaul *overhaul, struct object *object);
void overhaul_pretend_walk(const struct overhaul *overhaul, struct walk *walk);
