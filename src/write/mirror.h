/*
 * --delete: what TARGET has and DIR lacks.
 *
 *     mirrors_lock, mirror_add_removals for each, mirrors_confirm, mirrors_release
 *
 * Only what one listing of TARGET has seen is removed, and never a run's working file, a file that
 * recovery has saved, or anything on another mount. Mirrors of one TARGET take turns from before
 * that listing, so that the last of them leaves exactly its own tree.
 */
#pragma once

#include "write/set.h"

/* Before any member is locked. A TARGET that does not exist is left to the next call. */
bool mirrors_lock(struct set *set);
/* `wanted` is the listing of `source`. An interrupted write under TARGET is recovered first. */
bool mirror_add_removals(struct set *set, const struct tree_top *source, const struct tree *wanted);
/* Once the members are locked: fails if a TARGET is no longer the directory that was listed. */
bool mirrors_confirm(struct set *set);
size_t mirrors_count(const struct set *set);
/* Harmless twice. */
void mirrors_release(struct set *set);
