/* What one statx(2) says about one object, with a fallback for systems that refuse the call. */
#pragma once

#include "base/memory.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>
#include <time.h>

struct node {
    mode_t mode; /* type and permissions */
    uid_t uid;
    gid_t gid;
    bool immutable, append_only; /* without statx, known only of a descriptor */
    bool flags_unknown;          /* statx is missing, and the file could not be opened */
    bool encrypted;              /* by fscrypt */
    nlink_t links;
    dev_t device;
    ino_t inode;
    off_t size;
    off_t allocated; /* bytes on disk */
    struct timespec modified, changed;
    struct timespec born; /* zero if unknown */
    uint64_t mount_id;    /* zero if unknown */
};

struct attributes {
    mode_t mode; /* permission bits */
    uid_t uid;
    gid_t gid;
};

struct attributes attributes_of(const struct node *node);
bool attributes_equal(struct attributes a, struct attributes b);

/*
 * Describes `name` in `directory` without following it, or with "" the descriptor itself. A remote
 * file system may answer from its cache.
 */
MUST_USE int node_at(int directory, const char *name, struct node *node);
/* Asks the file system itself, so that a copy of `size` bytes is the whole file. */
MUST_USE int node_of(int fd, struct node *node);

bool node_same(const struct node *a, const struct node *b);
/* Less than, equal to or more than 0, by device and inode. */
int node_order(const struct node *a, const struct node *b);
bool node_same_time(struct timespec a, struct timespec b);
/* Whether the two lie on different mounts. Bind mounts can share a device; subvolumes need not. */
bool node_crosses_mount(const struct node *a, const struct node *b);
/* Whether inode, size, mtime and ctime are all the same in both. */
bool node_untouched(const struct node *before, const struct node *after);
/* Whether `name` in `directory` is, right now, the object of `fd`. A missing name is ENOENT. */
MUST_USE int node_is_named(int fd, int directory, const char *name);
/* "regular file", "FIFO" and so on. */
const char *node_type_text(mode_t mode);

enum mount_kind {
    MOUNT_LOCAL,
    MOUNT_PROC,
    MOUNT_KERNEL, /* sysfs, cgroupfs and their kin: files are interfaces, not storage */
    MOUNT_REMOTE, /* NFS, CIFS, FUSE and the like: somebody else decides about access */
};

struct mount {
    enum mount_kind kind;
    uint32_t type; /* the magic number of statfs(2) */
    bool read_only, no_exec, no_dev, no_follow;
    bool writable_elsewhere; /* known to be a read-only view of a writable file system */
};

/* Leaves `writable_elsewhere` false: that takes a search of the mount table. */
MUST_USE int mount_of(int fd, struct mount *mount);
