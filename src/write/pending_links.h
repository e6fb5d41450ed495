/*
 * A target's last name may be a link that another run has made and not yet committed. A write
 * through it would change a file that the name was never meant to lead to, and be lost when the
 * link goes back.
 */
#pragma once

#include "write/set.h"

/* If there is such a link: unlocks the set, recovers or awaits that run, and sets `moved`. */
bool pending_links_check(struct set *set);
