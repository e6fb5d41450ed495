/*
 * A lock that is a file of its own, for what cannot carry a lock itself.
 *
 *     side_lock_open, [side_lock_join], lock `fd` with side_lock_kind(), side_lock_confirm
 *
 * and side_lock_release in any case. The file is gone when its last user is. While others wait it
 * stays, so that they keep their places in the queue.
 */
#pragma once

#include "fs/lock.h"
#include "fs/tempfile.h"

struct side_lock {
    int fd;
    struct directory *directory;
    char *name;
    bool held;
};

#define SIDE_LOCK_INIT ((struct side_lock){.fd = -1})

/* Those who may write the directory may open the file, and so may the classes in `writers`. */
MUST_USE int side_lock_open(struct side_lock *lock, struct directory *directory,
                            struct temp_name name, mode_t writers);
enum lock_kind side_lock_kind(const struct side_lock *lock);
/* Before a wait: tells the holder to leave the file for us. */
void side_lock_join(const struct side_lock *lock);
/* With the lock on `fd`: whether the name still holds that file. If not, release and retry. */
bool side_lock_confirm(struct side_lock *lock);
void side_lock_release(struct side_lock *lock);
/* Removes the file, if a dead run has left it. */
void side_lock_sweep(struct directory *directory, struct temp_name name);
