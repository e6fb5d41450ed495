#include "check/user_cache.h"
#include "base/text.h"
#include "fs/walk.h"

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

/* Unpacked without root, an image has lost its owners, and its setuid and write bits with them. */
static char *explain_lost_owners(const struct viewpoint *image)
{
    static const char advice[] =
        "unpack the image as the real root, with tar -xp --numeric-owner --xattrs "
        "--xattrs-include='*', and check it outside any user namespace that maps one id";
    if (image->user.uids.single || image->user.gids.single)
        return text_format(
            "this user namespace maps only one id, so it shows no file's real owner: %s", advice);
    AUTO(walk_release)
    struct walk passwd = walk_path("/etc/passwd", (struct walk_options){.root = image->root});
    if (passwd.end != WALK_FOUND || passwd.target.node.uid == 0)
        return NULL;
    return text_format("the image has lost its owners, since its /etc/passwd belongs to uid %u: %s",
                       passwd.target.node.uid, advice);
}

static bool open_viewpoint(struct user_cache *cache, const char *directory, pid_t pid,
                           struct error *error)
{
    if (directory == NULL)
        return pid != 0 ? viewpoint_of_process(&cache->view, pid, error)
                        : viewpoint_of_host(&cache->view, error);
    cache->directory = copy_string(directory);
    if (!viewpoint_in_image(&cache->view, directory, error))
        return false;
    cache->view.root->ignores_own_mount = true;
    cache->owners_lost = explain_lost_owners(&cache->view);
    return accounts_are_whole(cache->view.user.accounts, error);
}

static void free_cache(struct user_cache *cache)
{
    users_release(&cache->accounts);
    users_release(&cache->by_uid);
    user_release(&cache->after_login);
    viewpoint_release(&cache->view);
    free(cache->directory);
    free(cache->owners_lost);
    free(cache);
}

struct user_cache *user_cache_open(struct user_caches *caches, const char *directory, pid_t pid,
                                   struct error *error)
{
    for (struct user_cache *cache = caches->first; cache != NULL; cache = cache->next)
        if (directory != NULL ? cache->directory != NULL && strcmp(cache->directory, directory) == 0
                              : cache->directory == NULL && cache->view.pid == pid)
            return cache;

    struct user_cache *cache =
        copy_bytes(&(struct user_cache){.next = caches->first}, sizeof *cache);
    if (open_viewpoint(cache, directory, pid, error))
        return caches->first = cache;
    free_cache(cache);
    return NULL;
}

void user_caches_release(struct user_caches *caches)
{
    while (caches->first != NULL) {
        struct user_cache *cache = caches->first;
        caches->first = cache->next;
        free_cache(cache);
    }
}

static void add_account(void *context, struct account account)
{
    struct user_cache *cache = context;
    users_add(&cache->accounts, user_of_account(&cache->view.user, account));
}

const struct users *user_cache_accounts(struct user_cache *cache)
{
    if (!cache->has_accounts)
        accounts_each(cache->view.user.accounts, add_account, cache);
    cache->has_accounts = true;
    return &cache->accounts;
}

const struct user *user_cache_by_uid(struct user_cache *cache, uid_t uid)
{
    enum {
        MOST_KEPT = 256
    };
    struct users *known = &cache->by_uid;
    for (size_t i = 0; i < known->count; i++)
        if (known->items[i].uid == uid)
            return &known->items[i];
    if (known->count == MOST_KEPT)
        users_release(known);
    users_add(known, user_of_id(&cache->view.user, uid, NO_GID));
    return &known->items[known->count - 1];
}

const struct user *user_cache_after_login(struct user_cache *cache)
{
    if (!cache->has_after_login && viewpoint_shares_accounts(&cache->view))
        cache->after_login = user_of_id(&cache->view.user, cache->view.user.uid, NO_GID);
    cache->has_after_login = true;
    return &cache->after_login;
}

/* A scan asks for the same few ids again and again, so a direct-mapped cache is enough. */
bool user_cache_has_uid(struct user_cache *cache, uid_t uid)
{
    struct known_id *slot = &cache->uids[uid % COUNT_OF(cache->uids)];
    if (!slot->asked || slot->id != uid)
        *slot =
            (struct known_id){uid, true, account_of(cache->view.user.accounts, uid).name != NULL};
    return slot->known;
}

bool user_cache_has_gid(struct user_cache *cache, gid_t gid)
{
    struct known_id *slot = &cache->gids[gid % COUNT_OF(cache->gids)];
    if (!slot->asked || slot->id != gid)
        *slot = (struct known_id){gid, true, group_name_of(cache->view.user.accounts, gid) != NULL};
    return slot->known;
}
