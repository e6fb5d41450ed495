/* The owner, mode and ACL with which one inode meets several demands. A pure function. */
#pragma once

#include "check/demand.h"

/*
 * Sets `settled` to a copy of `object` that meets every demand, whichever object they name, and
 * differs no more than that takes. A grant changes nobody else's access, and the owner changes only
 * to one that a demand names, or to root where a demand rules out the present one.
 */
bool settle(const struct object *object, const struct demands *demands,
            const struct protections *protections, struct object *settled);
/* Changes the mode and ACL as chmod(2) would. */
void settle_mode(struct object *object, mode_t mode);
