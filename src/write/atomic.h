/* The commit by rename: readers see the old file or the new one, and so does the disk. */
#pragma once

#include "write/plan.h"

/*
 * Puts the plan's file in place, syncs the directory, and runs --verify. If the rename shows an
 * obstacle that nothing showed before, the plan is chosen anew and the target left for that choice.
 */
bool atomic_commit(struct job *job, struct target *target, struct plan *plan);
