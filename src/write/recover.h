/* Dealing with the undo copies that dead runs have left for one file, which no record speaks of. */
#pragma once

#include "write/update.h"

/*
 * With the target locked. A copy that cannot be replayed is needs_recovery if the request builds on
 * the file's content, and otherwise moves to `update->recovery.obsolete`.
 */
bool recover_copies(struct update *update, struct undo_list *copies);
/* Drops those, now that whole new content has made them pointless. */
void recover_drop_obsolete(struct update *update);
/* Warns that an interrupted write has been dealt with, by the file `path` and with this outcome. */
void report_recovery(struct update *update, enum warning_code code, const char *noun,
                     const char *path, const char *outcome);
