/* The temporary names that a write uses beside its target, and their removal after a kill. */
#pragma once

#include "fs/tempfile.h"
#include "write/target.h"

#define ROLE_NEW "new"    /* the new content */
#define ROLE_OLD "old"    /* the old file, until --verify has passed */
#define ROLE_BACKUP "bak" /* a backup that is being made */
#define ROLE_UNDO "undo"  /* an undo copy that is being made */
#define ROLE_LOCK "lock"

/* The name of the copy that --validate gets, which keeps the target's extension. */
struct temp_name validation_name(const char *target_name);

/* Removes one name, if a dead run of somebody who may write the target has left it. */
void litter_remove(const struct job *job, const struct target *target, int directory,
                   struct temp_name name);
/* Removes what dead runs left beside the target. Needs no lock. */
void litter_sweep(const struct job *job, const struct target *target);
/* With the lock held: removes what litter_sweep() cannot tell from a live run's. */
void litter_sweep_locked(const struct job *job, struct target *target);
