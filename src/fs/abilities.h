/* What a file system can do. This is the one place that knows file systems by name. */
#pragma once

#include "fs/walk.h"

struct abilities {
    /*
     * NFS, CIFS, FUSE and the like. A descriptor that is open on a file there changes what renaming
     * over it or removing it does, and the server may impose an owner or a mode.
     */
    bool remote;
    bool one_lock_table;  /* flock(2) is a lock on every byte, so it meets fcntl(2) locks */
    bool mandatory_locks; /* a lock keeps every other descriptor from the bytes that it covers */
    bool local_locks;     /* other machines may write the file, and do not see our locks */
    bool deaf_flock;      /* a wait in flock(2) may ignore signals, and tie up the server: FUSE */
    bool locks_by_name;   /* each hard link may have locks of its own: FUSE */
    bool unstable_inodes; /* inode numbers may change when it is mounted again */
    bool unsteady_times;  /* a file's times may change with no write, while a close is pending */
    bool no_modes;        /* the mount's options decide the mode and the owner: FAT */
    bool delegations;     /* a lease is the server's to grant, and says nothing of open files */
    bool in_memory;       /* its files never reach a disk: tmpfs */
    bool ignores_syncs;   /* fsync(2) succeeds and does nothing: a volatile overlay */
};

struct abilities abilities_of(const struct object *object);
/* FUSE, 9p or another remote file system whose server may be anything, so the least is assumed. */
bool is_opaque(const struct mount *mount);
/* Tells a volume from its snapshots, whose files have the same numbers; 0 where there are none. */
uint64_t volume_of(int fd);
/* Whether a new file may get another owner or mode than the one that was asked for. */
bool may_impose_identity(const struct abilities *can);
/* Whether renaming over a file can leave its name empty for a moment, or for good. */
bool rename_has_gap(const struct mount *mount);
