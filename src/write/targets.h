/* From the words of an order to the updates of a set. */
#pragma once

#include "write/set.h"

/* Makes an update for each target that is named, listed, or found under a directory. */
bool targets_list(struct set *set);
bool targets_examine(struct update *update);
