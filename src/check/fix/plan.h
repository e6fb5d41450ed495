/*
 * The planner: from failed checks to changes of owners, modes and ACLs. It changes no file.
 *
 * Each failure puts constraints on some inodes, and each inode is then solved for all of its
 * constraints together. A plan covers the needs of one path (a fix), one other failed check (a
 * repair), or a whole run (the script of --format=sh).
 */
#pragma once

#include "check/fix/commands.h"
#include "check/fix/constraint.h"

struct planned_inode {
    struct object found, wanted;
    struct operand operand;
    struct constraints constraints;
    char *checks;     /* the titles of those that the constraints came from */
    bool dirty;       /* it has gained constraints since it was last solved */
    bool in_conflict; /* it is to be left as it is */
};

/* Start from all zeros, but for `protections`. */
struct fix_plan {
    const struct protections *protections;
    struct planned_inode **inodes; /* in the order in which they were added */
    size_t inode_count;
    char **unmet; /* each result of this round that is not ok, in words */
    size_t unmet_count;

    void *index;        /* of the inodes, for tsearch(3) */
    void *old_failures; /* likewise: the checks that failed before any change */
    unsigned round, stage;
    bool new_conflict;
};

/* What the fixes in a tree have given on the directories above the current path. Start zeroed. */
struct earlier_fixes {
    struct earlier_fix {
        struct node directory;
        unsigned rights;
    } *items;
    size_t count;
};

/*
 * Lifts every blocker of the path's needs. It gives the user the rights that are lacking, gives
 * nobody else any, takes none away, and breaks no mode that the request asserts. It also keeps what
 * the `earlier` fixes gave, and adds itself to them. `earlier` may be NULL.
 */
struct fix plan_fix(const struct subject *subject, const struct check_result *results, size_t count,
                    struct earlier_fixes *earlier);
void earlier_fixes_release(struct earlier_fixes *earlier);
/* Meets one failed assertion or denial, at the cost of others' access. */
struct fix plan_repair(const struct subject *subject, const struct check_result *result);

/*
 * For a whole run. A change for one check can break another, so the run is repeated with the plan
 * as an overlay, and each new failure adds its constraints, until none is new. An inode whose
 * constraints conflict is left alone. So is whatever was to be changed only for their sake, and
 * whatever would break a check that passes today. Memory grows with the failures, not the checks.
 */
void fix_plan_add_result(struct fix_plan *plan, const struct subject *subject,
                         const struct check_result *result);
/* Ends a round. Returns whether the run must be repeated; if not, the plan is final. */
bool fix_plan_next_round(struct fix_plan *plan);
/* An overlay's `apply`; the context is the plan. */
void fix_plan_overlay(const void *context, struct object *object);
void fix_plan_release(struct fix_plan *plan);
