/* A set holds about one descriptor for each member, and one for each directory. */
#pragma once

#include "write/set.h"

/* Fails if the set cannot fit, as far as its paths and what has been examined show. */
bool descriptors_suffice(struct set *set);
