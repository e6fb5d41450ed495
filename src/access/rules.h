/*
 * The kernel's permission checks as pure functions: facts in, verdict out, no system calls.
 *
 * Each may_* function adds what stands in the way to a verdict, in the order in which the kernel
 * would meet it, so that the first blocker carries the errno of a real attempt. A verdict points
 * into the objects it was given and must not outlive them. Security modules are not modelled.
 */
#pragma once

#include "access/protections.h"
#include "access/user.h"
#include "fs/walk.h"

#include <unistd.h>

enum rule {
    RULE_MODE_OWNER,
    RULE_MODE_GROUP,
    RULE_MODE_OTHER,
    RULE_ACL_USER,
    RULE_ACL_GROUP,
    RULE_ACL_MASK,
    RULE_STICKY,
    RULE_READONLY_MOUNT,
    RULE_NOEXEC_MOUNT,
    RULE_NODEV_MOUNT,
    RULE_MOUNTPOINT,
    RULE_IMMUTABLE,
    RULE_APPEND_ONLY,
    RULE_PROTECTED_SYMLINK,
    RULE_PROTECTED_REGULAR,
    RULE_UNMAPPED_ID,
    RULE_WRONG_TYPE,
    RULE_INTERPRETER,
    RULE_NOT_OWNER,
    RULE_DEFAULT_ACL,
};

struct blocker {
    const struct object *object;
    enum rule rule;
    unsigned wanted; /* R_OK | W_OK | X_OK asked of the object together */
    unsigned lacks;  /* those of them that were refused */
    int errnum;
    bool doubtful; /* the kernel may allow it after all; see `doubt` in the verdict */
};

enum doubt {
    DOUBT_NONE,
    DOUBT_FILE_SYSTEM,  /* it may overrule the mode */
    DOUBT_ACL,          /* it could not be read */
    DOUBT_FLAGS,        /* it may be immutable or append-only */
    DOUBT_UNMAPPED,     /* the owner or group may not be who it reads as */
    DOUBT_PROTECTIONS,  /* the fs.protected_* settings could not be read */
    DOUBT_SCRIPT,       /* the file could not be read, to see whether it is a script */
    DOUBT_PROGRAM,      /* nor to see which interpreter it needs */
    DOUBT_ID_MAP,       /* its mount is idmapped, and the kernel does not say how */
    DOUBT_HIDDEN,       /* the caller could not look into this directory */
    DOUBT_CAPABILITIES, /* those of the file could not be read */
    DOUBT_LINKS,        /* another hard link of the file may be easier to reach */
};

/* Start from all zeros. No blockers and no doubt means "allowed". */
struct verdict {
    struct blocker *blockers;
    size_t blocker_count;
    enum doubt doubt; /* the first reason why the answer could be wrong */
    const struct object *doubted;
};

void verdict_block(struct verdict *verdict, struct blocker blocker);
void verdict_doubt(struct verdict *verdict, enum doubt doubt, const struct object *object);
/* Whether there is no blocker and no doubt. */
bool verdict_allows(const struct verdict *verdict);
/* Joins the blockers that name the same object and rule, keeping the place of the first. */
void verdict_merge_repeats(struct verdict *verdict);
void verdict_release(struct verdict *verdict);
/* Adds a blocker that no change of mode would lift. */
void verdict_refuse(struct verdict *verdict, const struct object *object, enum rule rule,
                    unsigned wanted, int errnum);
/* Its public name, such as "mode_other". */
const char *rule_name(enum rule rule);
/* Whether it is a matter of the mode or the ACL, which chmod and setfacl can change. */
bool rule_is_permission(enum rule rule);

/* Mode, ACL and capabilities alone: all of `wanted` at once. */
void may_access(const struct user *user, const struct object *object, unsigned wanted,
                struct verdict *verdict);
/* Every search and link of the walk, from step `first` on. */
void may_reach(const struct user *user, const struct walk *walk, size_t first,
               const struct protections *protections, struct verdict *verdict);
/* Opening anything but a directory for R_OK, W_OK or both, with O_APPEND or without. */
void may_open(const struct user *user, const struct object *file, unsigned wanted, bool appending,
              struct verdict *verdict);
/* execve(2), short of what the file holds. */
void may_execute(const struct user *user, const struct object *file, struct verdict *verdict);
/* connect(2), short of whether anybody listens. */
void may_connect(const struct user *user, const struct object *socket, struct verdict *verdict);
/* As may_open(), for writing alone. */
void may_write(const struct user *user, const struct object *file, bool appending,
               struct verdict *verdict);
/* What O_CREAT, as in a shell's `>`, adds to that in a sticky directory. */
void may_open_creating(const struct user *user, const struct object *directory,
                       const struct object *file, const struct protections *protections,
                       struct verdict *verdict);
/* chmod(2). Its blockers want none of R_OK, W_OK and X_OK. */
void may_chmod(const struct user *user, const struct object *object, struct verdict *verdict);
/* Making a name in a directory. */
void may_create(const struct user *user, const struct object *directory, struct verdict *verdict);
/* Making a name there, and removing it again. */
void may_create_and_delete(const struct user *user, const struct object *directory,
                           struct verdict *verdict);
/* Removing a name, or renaming over it. */
void may_delete(const struct user *user, const struct object *directory, const struct object *entry,
                struct verdict *verdict);

/* The part of the mode or ACL that decides for a user. */
struct grant {
    enum rule rule;
    unsigned rights;               /* after the mask */
    const struct acl_entry *entry; /* or NULL for a class of the mode */
};

struct grant grant_for(const struct user *user, const struct object *object, unsigned wanted);
/* Whether the object's mount is known to show, and store, such ids. NO_UID and NO_GID always do. */
bool mount_maps(const struct object *object, uid_t uid, gid_t gid);
/* Each of R_OK, W_OK and X_OK that the mode and ACL give the user when asked for alone. */
unsigned rights_granted(const struct user *user, const struct object *object);
/* Whether a capability of the user counts for this inode: it needs both ids mapped. */
bool capable_over(const struct user *user, const struct node *node, unsigned capability);
