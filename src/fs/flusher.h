/*
 * Syncing a large file in the background, while the caller goes on with other work. A virtual disk
 * takes data into its cache at once and does the slow part only when flushed, so starting the
 * write-back early is not enough. This shortens the caller's own sync, and never stands in for it.
 */
#pragma once

#include "base/memory.h"

#include <pthread.h>
#include <stdbool.h>
#include <sys/types.h>

/* Set `fd`, to -1 for a file that will not be synced, and zero the rest. */
struct flusher {
    int fd;
    off_t flushed; /* the file's size when the last flush began */
    bool running;  /* `thread` is yet to be joined */
    pthread_t thread;
    int errnum;
};

/* The file now holds `size` bytes: starts a flush, if enough is new and none is under way. */
void flusher_offer(struct flusher *flusher, off_t size);
/* Waits. The kernel reports a disk error once, so a later sync will not repeat this failure. */
MUST_USE int flusher_finish(struct flusher *flusher);
/* Waits, for a file that is given up. */
void flusher_release(struct flusher *flusher);
