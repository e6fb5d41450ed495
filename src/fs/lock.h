/* Exclusive locks with a deadline. Closing the descriptor, or dying, releases one. */
#pragma once

#include "fs/node.h"

#include <stdbool.h>
#include <sys/types.h>

enum lock_kind {
    LOCK_WHOLE, /* flock(2) */
    /*
     * A second lock on the file, for those who share one flock. The descriptor must be open for
     * writing, and on a local file system: NFS and CIFS do not keep the two apart.
     */
    LOCK_INNER,
};

/* Returns 0 with the lock, or fails with EWOULDBLOCK at once. */
MUST_USE int lock_try(int fd, enum lock_kind kind);
/* Waits until seconds_now() reaches `deadline` (EWOULDBLOCK) or a stop signal comes (EINTR). */
MUST_USE int lock_until(int fd, enum lock_kind kind, double deadline);
/* Not while some program's fcntl(2) lock reaches to the end of the file. */
bool lock_inner_is_usable(int fd);
/* Whether somebody holds an exclusive lock on the file. Two who ask do not see each other. */
bool lock_is_held(int fd);
/* A process that holds a lock on the file, or 0 if none can be named. */
pid_t lock_holder(int fd);
/* Whether we were started with a descriptor that holds a lock on `file`, as under flock(1). */
bool lock_is_inherited(const struct node *file);

/* Opens a file that is to be locked, for reading or else for writing, never through a link. */
MUST_USE int lock_open(int directory, const char *name);
