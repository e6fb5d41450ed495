/* Whose word a file that was left beside a target is, and how far it can be taken. */
#pragma once

#include "access/user.h"
#include "fs/location.h"

/* Whether `uid` is the caller, root, or the owner of the object that `at` has found. */
bool trusts_owner(const struct user *caller, const struct location *at, uid_t uid);
/* Whether nobody but root and the caller could have changed a file, or a directory's entries. */
bool is_ours_alone(const struct user *caller, const struct node *node);
/* The rights that a file of the journal may give others: none, unless the mount imposes them. */
mode_t imposed_rights(const struct location *at);
/* Whether whoever left `file` beside the regular file at `at` could have been writing that. */
bool is_fellow_writer(const struct user *caller, struct location *at, const struct node *file);
