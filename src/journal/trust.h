/*
 * Every rule of trust in evidence. Anybody who can write a directory can leave a file of any name
 * there, or rename another user's. So evidence may make a run do only what its author could have
 * done, and may show old content only to those who could already read it.
 */
#pragma once

#include "access/user.h"
#include "fs/location.h"
#include "journal/undo_format.h"

/* Whether `uid` is the caller, root, or the owner of the object that `at` has found. */
bool trusts_owner(const struct user *caller, const struct location *at, uid_t uid);
/* Whether a marker of this owner counts for the member. */
bool trusts_marker(const struct user *caller, const struct location *at, bool in_place,
                   uid_t owner);
/* Whether nobody but root and the caller could have changed a file, or a directory's entries. */
bool is_ours_alone(const struct user *caller, const struct node *node);
/*
 * Whether others can add names to a directory, and yet not replace its files. They could move
 * somebody's evidence there, so a name and content are not enough to tie that to a file.
 */
bool is_shared_directory(const struct directory *directory);
/* The rights that a file of the journal may give others: none, unless the mount imposes them. */
mode_t imposed_rights(const struct location *at);
/* Whether the accounts database shows that `uid` may write the regular file at `at`. */
bool is_fellow_writer(const struct user *caller, struct location *at, uid_t uid);
/* Whether `uid`, who has left a file in `directory` and so can write it, could rename `file`. */
bool could_rename(const struct user *caller, uid_t uid, const struct directory *directory,
                  const struct node *file);

/* Stands for the entries of a file's ACL that its mode does not show; 0 if it has none. */
uint64_t acl_fingerprint(int fd);
/*
 * Whether a file with the attributes `now` and the fingerprint `acl` lets in somebody who could
 * read neither the old file nor its undo copy.
 */
bool admits_new_reader(const struct user *caller, const struct undo_header *header,
                       const struct node *copy, struct attributes now, uint64_t acl);

/* How far the mode and owner in an undo copy are believed. */
enum copy_trust {
    COPY_OF_FELLOW, /* not at all: it belongs to another user who may write the file */
    COPY_ELSEWHERE, /* nor here: it belongs to the caller, root or the file's owner, */
    COPY_TRUSTED,   /* and lies where the file's copies do, */
    COPY_AUTHENTIC, /* and only root or the caller can have put it there */
};

/* Removes from `header` the attributes that this copy may not give a file that now has `now`. */
void limit_attributes(const struct user *caller, enum copy_trust trust, struct attributes now,
                      struct undo_header *header);
