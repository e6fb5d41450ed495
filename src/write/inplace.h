/*
 * The commit into the target's own inode:
 *
 *     save the undo copy, reserve, narrow the mode, write, cut, widen the mode, sync, close,
 *     --verify, drop the undo copy
 *
 * An error puts the old content back. If that fails too, or the process dies, the undo copy stays
 * for the next run to recover from. The file is never shorter than both its old and new content.
 */
#pragma once

#include "write/plan.h"

bool inplace_commit(struct job *job, struct target *target, const struct stage *stage,
                    struct plan *plan);
/* For a dry run: warns as the commit would, and leaves in the plan the mode that it would. */
void inplace_predict(struct job *job, const struct target *target, struct plan *plan);
