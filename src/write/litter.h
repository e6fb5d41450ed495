/* The temporary names that a write uses beside its target, and their removal after a kill. */
#pragma once

#include "write/target.h"

#define ROLE_INPUT "in"    /* input that was read before the lock */
#define ROLE_NEW "new"     /* the new content */
#define ROLE_OLD "old"     /* the old file, until the write has stood */
#define ROLE_CHECK "check" /* the directory of the copy for --validate */
#define ROLE_LOCK "lock"
#define ROLE_QUEUE "queue"

/* Removes one name, if a dead run of somebody who may write the target has left it. */
void litter_remove(struct target *target, struct directory *directory, const char *name);
/*
 * Removes what dead runs left beside the target. That takes its lock, and no record must need any
 * of it. With `vouched_for`, a marker has shown that a write left these names, whoever owns them.
 */
void litter_sweep(struct target *target, bool vouched_for);
