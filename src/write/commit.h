/* The steps of a transaction that change what others can see, and the way back from them. */
#pragma once

#include "write/set.h"

/* Takes the STAGED updates to PREPARED, and records them. Only names have yet to be synced. */
bool commit_prepare(struct set *set);
/* Syncs the names, looks at every target once more, and takes them all to APPLIED, on disk. */
bool commit_apply(struct set *set);
/* The backups take their names, so that --verify sees the directories as they will stay. */
bool commit_install_backups(struct set *set);
/* The record's flag goes. After this the write stands. */
bool commit_finalize(struct set *set);

/* After a failure at any step: takes back what was applied, and removes what was prepared. */
void commit_rollback(struct set *set);
/* Whether that failure only calls for another plan. If so, the updates are STAGED again. */
bool commit_plans_again(struct set *set);
/* Removes the ways back of a write that stands, and syncs what stays unchanged. */
void commit_finish(struct set *set);
