/*
 * The user database of each viewpoint of a run: the host, an image or a process. Each is opened
 * once and its answers are cached, since one look-up may read whole files.
 */
#pragma once

#include "access/viewpoint.h"

/* Start from all zeros. */
struct users {
    struct user *items;
    size_t count;
};

/* Takes over the user. */
void users_add(struct users *users, struct user user);
void users_release(struct users *users);

struct known_id {
    uint32_t id;
    bool asked, known;
};

/* Only `view` and `owners_lost` are for others to read. */
struct user_cache {
    struct viewpoint view;
    char *owners_lost; /* why an image cannot be judged, or NULL */

    struct user_cache *next;
    char *directory; /* of an image, as it was written */
    bool has_accounts, has_after_login;
    struct users accounts, by_uid;
    struct user after_login;
    struct known_id uids[61], gids[61];
};

/* Start from all zeros. */
struct user_caches {
    struct user_cache *first;
};

/* The image in `directory`, or else the process, or with NULL and 0 the host. NULL on failure. */
struct user_cache *user_cache_open(struct user_caches *caches, const char *directory, pid_t pid,
                                   struct error *error);
void user_caches_release(struct user_caches *caches);

/* Each account of the user database, as it would be after logging in. */
const struct users *user_cache_accounts(struct user_cache *cache);
/* The same for a uid that the database did not list. It is valid until the next call. */
const struct user *user_cache_by_uid(struct user_cache *cache, uid_t uid);
/* The same for the viewpoint's own user. It has no groups unless they come from this database. */
const struct user *user_cache_after_login(struct user_cache *cache);
bool user_cache_has_uid(struct user_cache *cache, uid_t uid);
bool user_cache_has_gid(struct user_cache *cache, gid_t gid);
