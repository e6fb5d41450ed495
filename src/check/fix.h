/* The commands that are offered with the results of one path, for root to run. */
#pragma once

#include "check/commands.h"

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
 * the `earlier` ones gave, which may be NULL, and joins them.
 */
struct fix fix_plan(const struct subject *subject, const struct check_result *results, size_t count,
                    struct earlier_fixes *earlier);
void earlier_fixes_release(struct earlier_fixes *earlier);

/* Meets one failed assertion or denial, at the cost of others' access. */
struct fix repair_plan(const struct subject *subject, const struct check_result *result);
