/* The conditions on a change that has no content: a link, a removal or a directory. */
#pragma once

#include "write/update.h"

/*
 * With the target locked, or its directory missing. Leaves the update UNCHANGED if the name is as
 * it should be, and otherwise checks that it may be changed.
 */
bool names_check_target(struct update *update);
/* Fails if what --delete is to remove is not what the listing saw. */
bool names_confirm_listed(struct update *update);
