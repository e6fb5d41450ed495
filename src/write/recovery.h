/* Getting hold of targets: locked, and recovered from whatever dead runs have done to them. */
#pragma once

#include "write/set.h"

/*
 * Before any input is read: holds those targets that need recovery, since a command may read them,
 * and those whose conditions seem to make the input needless.
 */
bool hold_early(struct set *set);
/* Releases them again if there is input to wait for: a slow producer must block nobody. */
bool hold_no_longer(struct set *set);
/* Takes every EXAMINED update to LOCKED. */
bool hold_all(struct set *set);
/* Now that whole new content is on disk: saves the old content of what it has superseded. */
void recovery_retire_superseded(struct update *update);
