/*
 * The members of a set keep out of each other's way. No file is reached twice, but by --filter,
 * which then runs once, and none is reached through a link that is itself a member.
 */
#pragma once

#include "write/set.h"

/* For the updates that are EXAMINED. A conflict is a usage error. */
bool claims_check(struct set *set);
