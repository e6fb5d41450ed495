/* The owner, mode and ACL with which one inode meets several demands. A pure function. */
#pragma once

#include "check/demand.h"

/*
 * Sets `settled` to a copy of `object` that meets every demand, whichever object they name, and
 * differs no more than that takes. A grant changes nobody else's access, and the owner changes only
 * to one that a demand names, or to root where a demand rules out the present one. It fails
 * rather than make a program run as an id that was not asserted, or turn off an ACL that holds
 * somebody back.
 */
bool settle(const struct object *object, const struct demands *demands,
            const struct protections *protections, struct object *settled);
/* Changes the mode and ACL as chmod(2) would. */
void settle_mode(struct object *object, mode_t mode);
