/* The backups of an interrupted write. An earlier backup is lost only if the write stays. */
#pragma once

#include "recover/incident.h"

/*
 * Brings the earlier backup back. If the member cannot go back, the new one takes its name
 * instead.
 */
MUST_USE int backup_undo(struct incident *incident, const struct member *member);
/* Removes whichever of the two still has a temporary name. */
void backup_clean_up(struct incident *incident, const struct member *member);
