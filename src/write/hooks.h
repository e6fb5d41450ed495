/* The user's scripts: --validate for each member, and --verify and --on-rollback once for a set. */
#pragma once

#include "write/set.h"

/* Runs the script of each STAGED update on a copy of its content. No copy is left afterwards. */
bool validate_set(struct set *set);
/* Runs with every member locked. Succeeds at once if there is no script, or nothing has changed. */
bool verify_set(struct set *set);
/* Runs the script, if there is one, for a set that has gone back. A failure is a warning. */
void verify_after_rollback(struct set *set);
