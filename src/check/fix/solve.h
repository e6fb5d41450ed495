/* The owner, mode and ACL with which one inode meets several constraints. It changes no file. */
#pragma once

#include "check/fix/constraint.h"

/*
 * Sets `solution` to a copy of `object` that meets every constraint, whichever object they name,
 * and differs no more than that takes. A grant changes nobody else's access, and the owner changes
 * only to one that a constraint names, or to root where a constraint rules out the present one. It
 * fails rather than make a program run as an id that was not asserted, or turn off an ACL that
 * holds somebody back.
 */
bool solve_inode(const struct object *object, const struct constraints *constraints,
                 const struct protections *protections, struct object *solution);
/* Changes the mode and ACL as chmod(2) would. */
void object_set_mode(struct object *object, mode_t mode);
/* Whether the ACL's mask limits what the entry grants. */
bool is_under_mask(const struct acl_entry *entry);
