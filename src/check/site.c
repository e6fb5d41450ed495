#include "check/site.h"

#include <stdlib.h>
#include <string.h>

void users_add(struct users *users, struct user user)
{
    users->items = resize(users->items, users->count + 1, sizeof user);
    users->items[users->count++] = user;
}

void users_release(struct users *users)
{
    for (size_t i = 0; i < users->count; i++)
        user_release(&users->items[i]);
    free(users->items);
    *users = (struct users){0};
}

static bool open_site(struct site *site, const char *directory, pid_t pid, struct error *error)
{
    if (directory == NULL)
        return pid != 0 ? viewpoint_of_process(&site->view, pid, error)
                        : viewpoint_of_host(&site->view, error);
    site->directory = copy_string(directory);
    if (!viewpoint_in_image(&site->view, directory, error))
        return false;
    site->view.root->ignores_own_mount = true;
    return accounts_are_whole(site->view.user.accounts, error);
}

static void site_free(struct site *site)
{
    users_release(&site->everyone);
    users_release(&site->unlisted);
    user_release(&site->after_login);
    viewpoint_release(&site->view);
    free(site->directory);
    free(site);
}

struct site *sites_open(struct sites *sites, const char *directory, pid_t pid, struct error *error)
{
    for (struct site *site = sites->first; site != NULL; site = site->next)
        if (directory != NULL ? site->directory != NULL && strcmp(site->directory, directory) == 0
                              : site->directory == NULL && site->view.pid == pid)
            return site;

    struct site *site = copy_bytes(&(struct site){.next = sites->first}, sizeof *site);
    if (open_site(site, directory, pid, error))
        return sites->first = site;
    site_free(site);
    return NULL;
}

void sites_release(struct sites *sites)
{
    while (sites->first != NULL) {
        struct site *site = sites->first;
        sites->first = site->next;
        site_free(site);
    }
}

static void add_account(void *context, struct account account)
{
    struct site *site = context;
    users_add(&site->everyone, user_of_account(&site->view.user, account));
}

const struct users *site_everyone(struct site *site)
{
    if (!site->listed)
        accounts_each(site->view.user.accounts, add_account, site);
    site->listed = true;
    return &site->everyone;
}

const struct user *site_unlisted_user(struct site *site, uid_t uid)
{
    enum {
        MOST_KEPT = 256
    };
    struct users *known = &site->unlisted;
    for (size_t i = 0; i < known->count; i++)
        if (known->items[i].uid == uid)
            return &known->items[i];
    if (known->count == MOST_KEPT)
        users_release(known);
    users_add(known, user_of_id(&site->view.user, uid, NO_GID));
    return &known->items[known->count - 1];
}

const struct user *site_user_after_login(struct site *site)
{
    if (!site->logged_in && viewpoint_shares_accounts(&site->view))
        site->after_login = user_of_id(&site->view.user, site->view.user.uid, NO_GID);
    site->logged_in = true;
    return &site->after_login;
}

/* A look-up may read whole files, and a scan asks for the same few ids again and again. */
bool site_knows_user(struct site *site, uid_t uid)
{
    struct known_id *slot = &site->uids[uid % COUNT_OF(site->uids)];
    if (!slot->asked || slot->id != uid)
        *slot =
            (struct known_id){uid, true, account_of(site->view.user.accounts, uid).name != NULL};
    return slot->known;
}

bool site_knows_group(struct site *site, gid_t gid)
{
    struct known_id *slot = &site->gids[gid % COUNT_OF(site->gids)];
    if (!slot->asked || slot->id != gid)
        *slot = (struct known_id){gid, true, group_name_of(site->view.user.accounts, gid) != NULL};
    return slot->known;
}
