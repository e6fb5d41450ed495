/*
 * One writer at a time.
 *
 * A file is locked itself, and a name that holds no file is locked by a file beside it. Runs that
 * have to wait for a file line up at a queue beside it, since each replacement would otherwise wake
 * them all. On NFS, CIFS and FUSE every run goes through that queue, so the one in front can close
 * the file before it renames over it. Runs whose caller holds the file's lock for them take turns
 * at the name, and at a second lock on the file.
 *
 * A run waits only while it holds no other target, so runs over several never deadlock.
 */
#pragma once

#include "write/target.h"

/*
 * Opens and locks each target that has been examined and has no error, and confirms that its path
 * leads there. Returns `count`, or the index of one that has failed; a further call goes on.
 */
size_t lock_all(struct target *const targets[], size_t count);
/* Removes the lock files that dead runs have left beside a target that is locked. */
void lock_sweep(struct target *target, const struct sweep *sweep);
/* Where no lock could be had, or only a weak one: fails if the request depends on it, or warns. */
bool lock_check_strength(struct target *target);

/* The name holds our new file now: `fd`, which this takes over, is locked or is -1. */
void lock_follow(struct target *target, int fd);
/* The locked file is about to leave its name, and would take the only lock along. */
void lock_keep_name(struct target *target);
/* The name holds the old file again, or none. Locks that, while a live record holds others off. */
void lock_take_again(struct target *target);
/* Closes the target too. */
void lock_release(struct target *target);
