/*
 * The old file of a name that is replaced or removed, which waits under a temporary name until the
 * commit: bringing it back, for a rollback and for recovery alike.
 */
#pragma once

#include "journal/kept.h"
#include "recover/incident.h"
#include "write/update.h"

/* The name that it is to wait under, which nothing has now. */
struct temp_name old_name_for(const struct location *at);
MUST_USE int old_move_back(const struct location *at, const char *name, bool replaces);
/* Takes the `result` of the call that has put the name right. A failure fills `obstruction`. */
bool old_finish_rollback(struct update *update, int result);
/* Says where the old file is, after a rollback has failed. Returns false. */
bool old_advise(struct update *update, const char *name);

/* Returns whether there is a file at the kept name, other than the member itself. */
MUST_USE int old_find(const struct incident *incident, const struct member *member,
                      struct kept *kept);
/* In a shared directory, a stranger could have left the file that was found. */
bool old_may_be_planted(const struct member *member, const struct kept *kept);

/* For a struct member_ops. */
int old_keep_name(struct incident *incident, struct member *member);
int old_restore(struct incident *incident, struct member *member);
int old_save_edit(struct incident *incident, struct member *member);
int old_save(struct incident *incident, struct member *member);
