/*
 * A user database: the files etc/passwd and etc/group of an image or, wherever `accounts` is NULL,
 * the system's own. A name that is returned is good only until the next call.
 */
#pragma once

#include "base/error.h"
#include "fs/root.h"

struct account {
    const char *name; /* NULL if there is no such account */
    uid_t uid;
    gid_t gid;
};

/* Reads both files as the C library would inside the root. One that is missing has no entries. */
MUST_USE struct accounts *accounts_read(const struct root *root);
/* Fails if one of them was there, but could not be read, or would be misread. */
bool accounts_are_whole(const struct accounts *accounts, struct error *error);
void accounts_free(struct accounts *accounts);

struct account account_named(const struct accounts *accounts, const char *name);
struct account account_of(const struct accounts *accounts, uid_t uid);
/* Calls `visit` for each account that the database will list. */
void accounts_each(const struct accounts *accounts,
                   void (*visit)(void *context, struct account account), void *context);
/* The groups that a login gives: that of `account`, and each that names it as a member. */
MUST_USE gid_t *account_groups(const struct accounts *accounts, struct account account,
                               size_t *count);

bool group_named(const struct accounts *accounts, const char *name, gid_t *gid);
/* Or NULL. */
const char *group_name_of(const struct accounts *accounts, gid_t gid);
