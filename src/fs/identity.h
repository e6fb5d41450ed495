/*
 * All that makes a file "the same file" and that a new inode can be given: owner, group, mode,
 * ACL, extended attributes and inode flags.
 */
#pragma once

#include "fs/acl.h"
#include "fs/node.h"

#define CAPABILITY_ATTRIBUTE "security.capability"
/* Says that a file is being written in place. It is no part of the identity, and never copied. */
#define MARK_ATTRIBUTE "user.safewrite"
#define SETID_BITS ((mode_t)(S_ISUID | S_ISGID))

/* A set of these says what differs, or what could not be read or set. */
enum aspect {
    ASPECT_OWNER = 1 << 0,
    ASPECT_GROUP = 1 << 1,
    ASPECT_MODE = 1 << 2,
    ASPECT_ACL = 1 << 3,
    ASPECT_XATTR = 1 << 4,
    ASPECT_FLAGS = 1 << 5,
};

struct xattr {
    char *name;
    void *value;
    size_t size;
};

struct inode_flags {
    unsigned flags;          /* those of chattr(1) that describe the file, not its layout */
    unsigned extended_flags; /* those that only xfs_io(8) shows */
    unsigned project, extent_size, cow_extent_size;
};

struct identity {
    uid_t uid;
    gid_t gid;
    mode_t mode; /* permission bits */
    struct acl acl;
    struct xattr nfs4_acl; /* `name` is NULL if there is none, or the mode says all */
    bool inherits;         /* for a new file: whatever NFS 4 ACL its directory gives it will do */
    struct xattr *xattrs;  /* all but the ACLs and those that vouch for the content */
    size_t xattr_count;
    struct xattr capability; /* `name` is NULL if there is none; never applied */
    struct inode_flags flags;
    unsigned unreadable; /* aspects that are hidden from the caller */
    bool no_xattrs;      /* its file system has none to show, and so no ACL either */
};

/* With an O_PATH descriptor the inode flags cannot be seen, and read as none. */
MUST_USE int identity_capture(int fd, struct identity *identity);
struct attributes identity_attributes(const struct identity *identity);
struct identity identity_copy(const struct identity *identity);
bool identity_equal(const struct identity *a, const struct identity *b);
void identity_release(struct identity *identity);

/* Changes the mode as chmod(2) would, the ACL's mask included. */
void identity_set_mode(struct identity *identity, mode_t mode);

/* Whether the identity has a say in how data is stored: compression, or the size of extents. */
bool identity_steers_storage(const struct identity *identity);
/* Gives that part to an empty file, since it does nothing for data that is there already. */
MUST_USE int identity_apply_storage(int fd, const struct identity *wanted);

/*
 * Gives a private file of ours the identity, reads it back, and returns the aspects that it lacks,
 * or -1 on an error that is not a refusal. Whatever fails, at no moment can anyone but the caller
 * and the wanted owner do more with the file than `wanted` allows.
 */
MUST_USE int identity_apply(int fd, const struct identity *wanted);
/*
 * As identity_apply(), but settles for less. Where the owner, group or ACL cannot be given, or is
 * among the aspects to `forgo`, `wanted` is rewritten so that nobody but the caller gains access.
 */
MUST_USE int identity_approximate(int fd, struct identity *wanted, unsigned forgo);
/* That rewriting: for a file that has the `lost` aspects as `actual` has them. */
void identity_degrade(struct identity *wanted, const struct node *actual, unsigned lost);

/* The mode that chown(2) leaves a regular file with. */
mode_t mode_after_chown(mode_t mode);
/* The mode that open(2) gives a new file in a directory, when it is `asked` for this one. */
mode_t mode_of_new_file(int directory, mode_t asked, mode_t creation_mask);
