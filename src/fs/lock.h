/* Locks with a deadline. Closing the descriptor, or dying, releases one. */
#pragma once

#include "fs/abilities.h"

enum lock_kind {
    LOCK_WHOLE, /* flock(2) */
    /*
     * Locks on one byte, which need a descriptor that is open for writing. On a local file system
     * they do not meet the lock above; on NFS and CIFS they do.
     */
    LOCK_LAST_BYTE,
    LOCK_FIRST_BYTE,
};

/* The kind that excludes other writers on this file system without blocking reads. */
enum lock_kind lock_kind_for(const struct abilities *can);

/* Returns 0 with the exclusive lock, or fails with EWOULDBLOCK at once. */
MUST_USE int lock_try(int fd, enum lock_kind kind);
/* The same for a shared lock, which needs a descriptor that is open for reading. */
MUST_USE int lock_try_shared(int fd, enum lock_kind kind);
/*
 * Blocks in one call, until the lock is had, seconds_now() reaches `deadline` (EWOULDBLOCK) or a
 * stop signal comes (EINTR). It polls only where that call could not be ended.
 */
MUST_USE int lock_until(int fd, const struct abilities *can, enum lock_kind kind, bool shared,
                        double deadline);
void lock_drop(int fd, enum lock_kind kind);

/* False while another program's fcntl(2) lock reaches to the end of the file. */
bool lock_last_byte_is_usable(int fd);
/* Whether somebody holds an exclusive lock. It probes with a shared one, so probes never clash. */
bool lock_is_held(int fd, enum lock_kind kind);
/* A process that holds a flock on the file, or 0 if none can be named. */
pid_t lock_holder(const struct node *file);
/* Whether we were started with a descriptor that holds a lock on `file`, as under flock(1). */
bool lock_is_inherited(const struct node *file);

/* Opens a file that is to be locked, for reading or else for writing, never through a link. */
MUST_USE int lock_open(int directory, const char *name);
