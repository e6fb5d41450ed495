/*
 * One writer at a time. A file is locked itself. A name that holds no file is locked by a transient
 * file beside it, which is gone again when the lock is released. Runs whose caller holds the file's
 * lock for them queue for the name, and for a second lock on the file.
 */
#pragma once

#include "fs/tempfile.h"
#include "write/target.h"

struct name_lock {
    int fd;
    int inner;     /* holds that second lock, or is -1 */
    int directory; /* -1 if there is no file to remove */
    struct temp_name name;
};

#define NAME_LOCK_INIT ((struct name_lock){.fd = -1, .inner = -1, .directory = -1})

/*
 * Opens and locks the target, and confirms that the path still leads to it. The lock lasts until
 * both `target` and `lock` are released.
 */
bool lock_target(struct job *job, struct target *target, struct name_lock *lock);
void name_lock_release(struct name_lock *lock);
