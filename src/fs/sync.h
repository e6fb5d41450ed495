/*
 * Getting things onto the disk. Syncs that need no order among themselves are put off and made
 * together: files by several threads, so that one flush of the disk serves many, and each directory
 * once.
 */
#pragma once

#include "base/error.h"
#include "fs/directory.h"

enum {
    SYNC_BATCH = 128
};

/* A file that waits for its sync, and what to say if that fails. */
struct unsynced {
    int fd;
    struct error *error;
    enum error_code code; /* ERROR_IO is refined by error_classify() */
    const char *what;     /* "the new content" */
};

/* Set `off` for --no-sync, and zero the rest. */
struct syncer {
    bool off;
    bool skipped_directory; /* some file system has no way to sync one */
    struct unsynced files[SYNC_BATCH];
    size_t file_count;
    struct directory *dirty;
};

MUST_USE int sync_file(const struct syncer *syncer, int fd);
/* Writes out the content alone. It succeeds where the file system has no way to. */
MUST_USE int sync_data(int fd);
/* Takes over the descriptor, to sync and close it by the end of the next sync_files(). */
void sync_file_later(struct syncer *syncer, struct unsynced file);
void sync_files(struct syncer *syncer);
/* Closes the files that wait, for a write that is given up. */
void sync_forget_files(struct syncer *syncer);

/*
 * A directory that may not be read cannot be opened to be synced, so its whole file system is,
 * through `neighbour`: an open file on it, or -1.
 */
void sync_directory_later(struct syncer *syncer, struct directory *directory, int neighbour);
/* Goes through all of them, and fails with the first error. */
MUST_USE int sync_directories(struct syncer *syncer);

/* Whether all that was synced so far is known to be on disk. */
bool syncs_hold(const struct syncer *syncer);

/*
 * For a file that was read back without a sync: fails if some of it could not be written out, since
 * those pages may then have read as zeros. It starts no I/O.
 */
MUST_USE int sync_check_intact(int fd);
