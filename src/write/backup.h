/*
 * Copies of the old file that nobody can read who could not read both it and the new one. An
 * earlier backup is kept aside until the write stands, so a failed write brings it back.
 */
#pragma once

#include "journal/backup_swap.h"
#include "write/update.h"

struct backup {
    struct tempfile file;
    struct directory *directory;
    char *name; /* that it is to have there */
    struct stamp stamp;
    bool swapped; /* or that has been begun */
};

/* Each succeeds at once unless a backup was asked for and there is an old file. */
bool backup_prepare(struct update *update);
bool backup_predict(struct update *update);
bool backup_install(struct update *update);
bool backup_rollback(struct update *update);
/* Fills in what a record needs of it, if there is one. `way` is as for dir_ref_of(). */
MUST_USE int backup_describe(const struct update *update, const struct directory *home,
                             struct record_backup *entry, char **way);
/* Removes what has a temporary name, unless the update keeps its way back. */
void backup_release(struct update *update);

/* Copies the old file to a temporary name, with all of its identity that can be given. */
MUST_USE int backup_copy_old_file(struct update *update, struct temp_name name,
                                  struct tempfile *copy);
