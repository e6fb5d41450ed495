/* The members that --from=DIR stands for: its files, its links and its empty directories. */
#pragma once

#include "write/set.h"

/* Adds one below `target` for each, and under --delete one for each name that is to go. */
bool tree_members_add(struct set *set, const char *target, struct tree_top *source);
