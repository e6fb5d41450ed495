/* What became of each member, derived once from the states that they have ended in. */
#pragma once

#include "write/set.h"

/* `succeeded` says that the set as a whole has not been stopped. Adds to `results`. */
void outcome_derive(struct set *set, bool succeeded, struct write_results *results);
