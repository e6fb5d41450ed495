/* Who a user is, as the kernel's permission checks see it. */
#pragma once

#include "access/accounts.h"
#include "base/error.h"
#include "fs/id_map.h"

#include <stdint.h>
#include <sys/types.h>

#define NO_UID ((uid_t)(-1))
#define NO_GID ((gid_t)(-1))
/* The uid and gid of a stranger: anybody at all whom no owner, group or ACL entry names. */
#define ANY_ID ((uint32_t)-2)

/* How our user namespace shows the ids, of one kind, that it does not map. */
struct id_view {
    bool partial;      /* some ids are unmapped, or we cannot tell */
    uint32_t overflow; /* they read as this */
    bool ambiguous;    /* and a mapped id may read the same */
    bool single;       /* only one id is mapped */
};

/* The ids, as we number them, that a user namespace below ours maps. */
struct id_scope {
    struct id_map uids, gids;
};

struct user {
    uid_t uid;
    gid_t gid;
    gid_t *groups; /* supplementary */
    size_t group_count;
    uint64_t capabilities; /* effective, by CAP_* bit */
    struct id_view uids, gids;
    bool knows_namespace;            /* if false, `uids` and `gids` say that all is mapped */
    const struct id_scope *scope;    /* if set, the capabilities count only for inodes within it */
    const struct accounts *accounts; /* where this user looks names up */
};

/* The calling process, without its namespace: that takes long to read, and seldom matters. */
MUST_USE int user_of_caller(struct user *user);
void user_read_namespace(struct user *user);
/* Calls user_read_namespace() if this owner or group of a file could be unmapped. */
void user_meet(struct user *user, uid_t uid, gid_t gid);
/*
 * Somebody else in the caller's namespace, with the groups that the caller's database gives. Uid 0
 * has every capability, others none. With NO_GID the group is the user's own or, for a user who has
 * no passwd entry, the one of the same number.
 */
struct user user_of_id(const struct user *caller, uid_t uid, gid_t gid);
struct user user_of_account(const struct user *caller, struct account account);
/* The same for USER[:GROUP]. `name` is the account's, or NULL if there is none. */
bool user_parse(const struct user *caller, const char *text, struct user *user, char **name,
                struct error *error);
struct user user_copy(const struct user *user);
void user_release(struct user *user);

bool user_in_group(const struct user *user, gid_t gid);
bool user_has_capability(const struct user *user, unsigned capability);
bool id_may_be_unmapped(const struct id_view *view, uint32_t id);

/* A part that was not given is NO_UID or NO_GID. */
struct owner {
    uid_t uid;
    gid_t gid;
};

/* USER, USER:GROUP, USER: or :GROUP, by name or number, as chown(1) reads them. */
bool owner_parse_in(const struct accounts *accounts, const char *text, struct owner *owner,
                    struct error *error);
bool group_parse_in(const struct accounts *accounts, const char *text, gid_t *gid,
                    struct error *error);

/* The name, or NULL if there is none. */
MUST_USE char *user_name_in(const struct accounts *accounts, uid_t uid);
/* For a sentence, in which the account "nobody" would read as "no one". */
const char *user_in_sentence(const char *name);
/* The name, or else the number. */
MUST_USE char *user_label(uid_t uid);
MUST_USE char *group_label(gid_t gid);
MUST_USE char *user_label_in(const struct accounts *accounts, uid_t uid);
MUST_USE char *group_label_in(const struct accounts *accounts, gid_t gid);
