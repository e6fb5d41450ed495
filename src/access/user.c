#include "access/user.h"

#include "base/parse.h"
#include "base/signals.h"
#include "base/text.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct id_view read_id_view(const char *map_path, const char *kind)
{
    AUTO(id_map_release) struct id_map map = {0};
    const bool readable = id_map_read(AT_FDCWD, map_path, ID_INNER, &map) == 0;
    if (map.count == 1 && map.ranges[0].count == UINT32_MAX)
        return (struct id_view){0};
    const uint32_t overflow = id_overflow(kind);
    return (struct id_view){true, overflow, .ambiguous = !readable || id_map_holds(&map, overflow),
                            .single = map.count == 1 && map.ranges[0].count == 1};
}

void user_read_namespace(struct user *user)
{
    if (user->knows_namespace)
        return;
    user->uids = read_id_view("/proc/self/uid_map", "uid");
    user->gids = read_id_view("/proc/self/gid_map", "gid");
    user->knows_namespace = true;
}

/* Whether `id` is surely not the overflow id, which no system sets to 0 or to a real user's id. */
static bool is_plainly_mapped(uint32_t id, uint32_t own)
{
    return id == 0 || (id == own && id != DEFAULT_OVERFLOW_ID);
}

void user_meet(struct user *user, uid_t uid, gid_t gid)
{
    if (!is_plainly_mapped(uid, user->uid) || !is_plainly_mapped(gid, user->gid))
        user_read_namespace(user);
}

int user_of_caller(struct user *user)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    const int count = RETRY(getgroups(0, NULL));
    if (count < 0 || RETRY(syscall(SYS_capget, &header, sets)) < 0)
        return -1;
    AUTO_FREE gid_t *groups = resize(NULL, (size_t)count, sizeof *groups);
    if (count > 0 && RETRY(getgroups(count, groups)) < 0)
        return -1;

    *user = (struct user){
        .uid = geteuid(),
        .gid = getegid(),
        .groups = TAKE(groups),
        .group_count = (size_t)count,
        .capabilities = (uint64_t)sets[1].effective << 32 | sets[0].effective,
    };
    return 0;
}

struct user user_of_account(const struct user *caller, struct account account)
{
    struct user user = {
        .uid = account.uid,
        .gid = account.gid,
        .capabilities = account.uid == 0 ? UINT64_MAX : 0,
        .uids = caller->uids,
        .gids = caller->gids,
        .accounts = caller->accounts,
    };
    if (account.name != NULL)
        user.groups = account_groups(caller->accounts, account, &user.group_count);
    return user;
}

static struct account with_ids(struct account account, uid_t uid, gid_t gid)
{
    return (struct account){account.name, uid,
                            gid != NO_GID          ? gid
                            : account.name != NULL ? account.gid
                                                   : uid};
}

struct user user_of_id(const struct user *caller, uid_t uid, gid_t gid)
{
    return user_of_account(caller, with_ids(account_of(caller->accounts, uid), uid, gid));
}

static struct account account_for(const struct accounts *accounts, const char *text)
{
    return text[0] != '+' ? account_named(accounts, text) : (struct account){0};
}

bool user_parse(const struct user *caller, const char *text, struct user *user, char **name,
                struct error *error)
{
    struct owner ids;
    if (!owner_parse_in(caller->accounts, text, &ids, error))
        return false;
    if (ids.uid == NO_UID)
        return fail(error, ERROR_USAGE, 0, "bad --user '%s': it names no user", text);

    /* Accounts that share a uid have groups of their own. */
    AUTO_FREE char *given = text_format("%.*s", (int)strcspn(text, ":"), text);
    struct account account = account_for(caller->accounts, given);
    if (account.name == NULL)
        account = account_of(caller->accounts, ids.uid);
    *name = account.name != NULL ? copy_string(account.name) : NULL;
    *user = user_of_account(caller, with_ids(account, ids.uid, ids.gid));
    return true;
}

struct user user_copy(const struct user *user)
{
    struct user copy = *user;
    copy.groups = user->group_count > 0
                      ? copy_bytes(user->groups, user->group_count * sizeof *user->groups)
                      : NULL;
    return copy;
}

void user_release(struct user *user)
{
    free(user->groups);
    *user = (struct user){0};
}

bool user_in_group(const struct user *user, gid_t gid)
{
    for (size_t i = 0; i < user->group_count; i++)
        if (user->groups[i] == gid)
            return true;
    return user->gid == gid;
}

bool user_has_capability(const struct user *user, unsigned capability)
{
    return (user->capabilities >> capability) & 1;
}

bool id_may_be_unmapped(const struct id_view *view, uint32_t id)
{
    return view->partial && id == view->overflow;
}

/* A leading + marks a number even where somebody has that number for a name. */
static bool parse_id(const char *text, uint32_t *id)
{
    long long number = 0;
    const bool valid = parse_number(text + (text[0] == '+'), UINT32_MAX - 1, &number);
    *id = (uint32_t)number;
    return valid;
}

static bool fail_unknown(const struct accounts *accounts, const char *kind, const char *name,
                         struct error *error)
{
    return accounts_are_whole(accounts, error) &&
           fail(error, ERROR_USAGE, 0, "unknown %s '%s'%s", kind, name,
                accounts != NULL ? " under --root" : "");
}

bool group_parse_in(const struct accounts *accounts, const char *text, gid_t *gid,
                    struct error *error)
{
    return (text[0] != '+' && group_named(accounts, text, gid)) || parse_id(text, gid) ||
           fail_unknown(accounts, "group", text, error);
}

bool owner_parse_in(const struct accounts *accounts, const char *text, struct owner *owner,
                    struct error *error)
{
    AUTO_FREE char *user = copy_string(text);
    char *group = strchr(user, ':');
    if (group != NULL)
        *group++ = '\0';
    const bool names_group = group != NULL && group[0] != '\0';

    *owner = (struct owner){NO_UID, NO_GID};
    if (user[0] != '\0' || !names_group) {
        struct account account = account_for(accounts, user);
        if (account.name != NULL)
            owner->uid = account.uid;
        else if (!parse_id(user, &owner->uid))
            return fail_unknown(accounts, "user", user, error);

        if (group != NULL && !names_group) {
            if (account.name == NULL)
                account = account_of(accounts, owner->uid);
            if (account.name == NULL)
                return fail(error, ERROR_USAGE, 0, "user '%s' has no login group", user);
            owner->gid = account.gid;
        }
    }
    return !names_group || group_parse_in(accounts, group, &owner->gid, error);
}

char *user_name_in(const struct accounts *accounts, uid_t uid)
{
    const char *name = account_of(accounts, uid).name;
    return name != NULL ? copy_string(name) : NULL;
}

const char *user_in_sentence(const char *name)
{
    return strcmp(name, "nobody") == 0 ? "user nobody" : name;
}

char *user_label_in(const struct accounts *accounts, uid_t uid)
{
    char *name = user_name_in(accounts, uid);
    return name != NULL ? name : text_format("%u", uid);
}

char *group_label_in(const struct accounts *accounts, gid_t gid)
{
    const char *name = group_name_of(accounts, gid);
    return name != NULL ? copy_string(name) : text_format("%u", gid);
}

char *user_label(uid_t uid)
{
    return user_label_in(NULL, uid);
}

char *group_label(gid_t gid)
{
    return group_label_in(NULL, gid);
}
