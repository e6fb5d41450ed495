/* --verify and --on-rollback, which run once for the whole set, with every member locked. */
#pragma once

#include "write/set.h"

/* Succeeds at once if there is no script, or nothing has changed. */
bool verify_set(struct set *set);
/* Runs the script, if there is one, for a set that has gone back. A failure is a warning. */
void verify_after_rollback(struct set *set);
