/* Copies of the old file that nobody can read who could not read both it and the new one. */
#pragma once

#include "write/plan.h"

/* Makes the backup that was asked for, if there is an old file, and renames it into place. */
bool backup_make(struct job *job, struct target *target, const struct plan *plan);
/* Keeps the old file under a temporary name, from which a rename can bring it back. */
bool backup_for_rollback(struct job *job, const struct target *target, struct tempfile *kept);
