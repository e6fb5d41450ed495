/*
 * Giving a backup its name in a way that can be taken back: an earlier one is first moved aside,
 * and is removed only when the write stands. Neither rename is over another file.
 */
#pragma once

#include "fs/location.h"
#include "fs/tempfile.h"
#include "journal/binding.h"
#include "journal/journal.h"

/* A message, for the name and the path that backup_swap_back() gives. */
#define EARLIER_BACKUP_SAVED \
    "another file has taken the name %s, so the earlier backup is kept as %s"

struct backup_names {
    struct directory *directory;
    const char *final;   /* "f~" */
    const char *pending; /* a temporary name, until the swap */
};

/* The temporary name for the backup of the file at `at`, that is to be `final` there. */
struct temp_name backup_pending_name(const struct location *at, const struct directory *directory,
                                     const char *final);
/* Where the earlier backup waits. */
struct temp_name backup_aside_name(const char *pending);
/* Unless `encloser` is NULL, the earlier backup is enclosed as journal/kept.h says, and synced by
 * it. */
MUST_USE int backup_swap_in(struct backup_names names, const struct syncer *encloser);
/*
 * Undoes as much as was done of that; twice is harmless. `copy` is the new backup. If another file
 * has taken the name since, it stays, and `*saved` becomes the path of the earlier backup.
 */
MUST_USE int backup_swap_back(struct journal *journal, struct backup_names names,
                              const struct stamp *copy, char **saved);
/* Removes whichever of the two has a temporary name. Returns false if the earlier one may stay. */
bool backup_clear(struct backup_names names);
