/* Finishing what a dead run began, before anything else is done with its file. */
#pragma once

#include "write/undo_store.h"

/*
 * With the target locked: deals with each undo copy of a dead run. A copy that cannot be replayed
 * is needs_recovery if the request builds on the file's content, and is otherwise left in
 * `obsolete`.
 */
bool recover(struct job *job, struct target *target, struct undo_list *obsolete);
/* Drops those copies, now that whole new content has made them pointless. */
void recover_drop_obsolete(struct job *job, const struct undo_list *obsolete);
