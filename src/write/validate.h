/* --validate: a script judges a copy of each new content, and must be seen to look at it. */
#pragma once

#include "write/set.h"

/* Runs the script of each STAGED update that has one. No copy is left afterwards. */
bool validate_set(struct set *set);
