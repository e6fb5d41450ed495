/* The record of a set that is being written, by which a later run can take it back. */
#pragma once

#include "write/set.h"

/* Says of each STAGED update whether it needs a way back that outlasts its own `apply`. */
void recording_decide(struct set *set);
/* Whether recovery would take the set back even if it is all new. */
bool recording_needs_commit(const struct set *set);
/* Writes the record and the markers, if the set needs them. */
bool recording_begin(struct set *set);
/* From here on a later run takes the set for interrupted. The next sync makes that last. */
bool recording_raise_flag(struct set *set);
/* The commit point, or the end of a rollback. Twice is harmless. */
MUST_USE int recording_lower_flag(struct set *set);
/* Forgets every plan, and then removes the record, unless some update keeps its evidence. */
void recording_clean_up(struct set *set);
