/* The viewpoints of one run, each opened once, with what has been learnt about their users. */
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

/* Only `view` is for others to read. */
struct site {
    struct viewpoint view;

    struct site *next;
    char *directory; /* of an image, as it was written */
    bool listed, logged_in;
    struct users everyone, unlisted;
    struct user after_login;
    struct known_id uids[61], gids[61];
};

/* Start from all zeros. */
struct sites {
    struct site *first;
};

/* The image in `directory`, or else the process, or with NULL and 0 the host. NULL on failure. */
struct site *sites_open(struct sites *sites, const char *directory, pid_t pid, struct error *error);
void sites_release(struct sites *sites);

/* Each account of the user database, as it would be after logging in. */
const struct users *site_everyone(struct site *site);
/* The same of a uid that the database did not list. It is good until the next call. */
const struct user *site_unlisted_user(struct site *site, uid_t uid);
/* The same of the viewpoint's own user. It has no groups if the database has no say in them. */
const struct user *site_user_after_login(struct site *site);
bool site_knows_user(struct site *site, uid_t uid);
bool site_knows_group(struct site *site, gid_t gid);
