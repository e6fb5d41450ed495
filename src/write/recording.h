/* The record of a set that is being written, by which a later run can take it back. */
#pragma once

#include "write/set.h"

/* Says of each STAGED update whether it needs a way back that outlasts its own `apply`. */
void recording_decide(struct set *set);
/* Whether recovery would take the set back even if it is all new. */
bool recording_needs_commit(const struct set *set);
/* Writes the markers and the record, if the set needs them. The next sync makes them last. */
bool recording_begin(struct set *set);
/* Removes the record: the commit point, or the end of a rollback. Twice is harmless. */
MUST_USE int recording_end(struct set *set);
