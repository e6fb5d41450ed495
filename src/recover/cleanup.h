/*
 * Removing what no recovery needs: the evidence of a write that is resolved, and litter, which is
 * the working files of a run that died before it had any evidence. All of it takes the file's lock.
 * What cannot be removed now is found again by the next run.
 */
#pragma once

#include "recover/incident.h"

struct sweep {
    struct journal *journal;
    struct location *at;
    uid_t new_owner; /* whom this run is to give the file to, as a dead one may have; or NO_UID */
    bool vouched;    /* a marker has shown that a write left these names, whoever owns them */
    bool leaves_old; /* an old file stays, since nobody would be told where it is saved */
    bool unlocked;   /* we do not hold the lock, so a directory may be in use */

    bool found;      /* out: there was litter */
    char *saved_old; /* out: the path of an old file that had no other name; or NULL */
};

/* Whether `name` is there, and belongs to somebody who may write the file. */
bool litter_find(const struct sweep *sweep, const struct directory *directory, const char *name,
                 struct node *node);
/* Removes one regular file, if it is litter and no run has it open. */
void litter_remove(struct sweep *sweep, const struct directory *directory, const char *name);
/* Removes all litter but for lock files. No record must need any of it. */
void litter_sweep(struct sweep *sweep);

/* After incident_resolve(), with every member locked again. Fails if a sync does. */
MUST_USE int incident_clean_up(struct incident *incident);
/* Once no lock file is left in them: removes the empty directories that were made for the write. */
void incident_remove_directories(struct incident *incident);
