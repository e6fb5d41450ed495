/* A set holds about one descriptor for each member, and one for each directory. */
#pragma once

#include "write/set.h"

/* Raises the soft limit to the hard one, which it returns. Commands get the old one. */
rlim_t descriptors_raise(struct context *context);
/* Fails if the set cannot fit, as far as its paths and what has been examined show. */
bool descriptors_suffice(struct set *set);
