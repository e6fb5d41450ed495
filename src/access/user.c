#include "access/user.h"

#include "base/fd.h"
#include "base/parse.h"
#include "base/signals.h"
#include "base/text.h"

#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    DEFAULT_OVERFLOW_ID = 65534,
    MAX_MAP_LINES = 340,
    MAP_LINE_LENGTH = 33
};

static struct id_view read_id_view(const char *map_path, const char *overflow_path)
{
    struct id_view view = {.partial = true, .overflow = DEFAULT_OVERFLOW_ID, .ambiguous = true};
    char map[MAX_MAP_LINES * MAP_LINE_LENGTH + 1];
    if (read_small_file(map_path, map, sizeof map) < 0)
        return view;
    if (strstr(map, " 4294967295\n") != NULL)
        return (struct id_view){0};

    char overflow[16];
    if (read_small_file(overflow_path, overflow, sizeof overflow) == 0)
        view.overflow = (uint32_t)strtoul(overflow, NULL, 10);

    view.ambiguous = false;
    for (char *line = map; strchr(line, ' ') != NULL;) {
        const unsigned long long first = strtoull(line, &line, 10);
        (void)strtoull(line, &line, 10); /* the same range, as the parent namespace numbers it */
        const unsigned long long count = strtoull(line, &line, 10);
        if (view.overflow >= first && view.overflow - first < count)
            view.ambiguous = true;
    }
    return view;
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
        .uids = read_id_view("/proc/self/uid_map", "/proc/sys/kernel/overflowuid"),
        .gids = read_id_view("/proc/self/gid_map", "/proc/sys/kernel/overflowgid"),
    };
    return 0;
}

static struct user user_of_entry(const struct user *caller, const struct passwd *entry, uid_t uid,
                                 gid_t gid)
{
    struct user user = {
        .uid = uid,
        .gid = gid != NO_GID   ? gid
               : entry != NULL ? entry->pw_gid
                               : uid,
        .capabilities = uid == 0 ? UINT64_MAX : 0,
        .uids = caller->uids,
        .gids = caller->gids,
    };
    if (entry != NULL) {
        AUTO_FREE char *name = copy_string(entry->pw_name);
        int count = 1; /* a call that finds more says how many */
        do
            user.groups = resize(user.groups, (size_t)count, sizeof *user.groups);
        while (getgrouplist(name, user.gid, user.groups, &count) < 0);
        user.group_count = (size_t)count;
    }
    return user;
}

struct user user_of_id(const struct user *caller, uid_t uid, gid_t gid)
{
    return user_of_entry(caller, getpwuid(uid), uid, gid);
}

bool user_parse(const struct user *caller, const char *text, struct user *user, char **name,
                struct error *error)
{
    struct owner ids;
    if (!owner_parse(text, &ids, error))
        return false;
    if (ids.uid == NO_UID)
        return fail(error, ERROR_USAGE, 0, "bad --user '%s': it names no user", text);

    /* Accounts that share a uid have groups of their own. */
    AUTO_FREE char *given = text_format("%.*s", (int)strcspn(text, ":"), text);
    const struct passwd *entry = given[0] != '+' ? getpwnam(given) : NULL;
    if (entry == NULL)
        entry = getpwuid(ids.uid);
    *name = entry != NULL ? copy_string(entry->pw_name) : NULL;
    *user = user_of_entry(caller, entry, ids.uid, ids.gid);
    return true;
}

struct user user_copy(const struct user *user)
{
    struct user copy = *user;
    copy.groups = copy_bytes(user->groups, user->group_count * sizeof *user->groups);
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

bool group_parse(const char *text, gid_t *gid, struct error *error)
{
    const struct group *entry = text[0] != '+' ? getgrnam(text) : NULL;
    if (entry != NULL)
        *gid = entry->gr_gid;
    else if (!parse_id(text, gid))
        return fail(error, ERROR_USAGE, 0, "unknown group '%s'", text);
    return true;
}

bool owner_parse(const char *text, struct owner *owner, struct error *error)
{
    AUTO_FREE char *user = copy_string(text);
    char *group = strchr(user, ':');
    if (group != NULL)
        *group++ = '\0';
    const bool names_group = group != NULL && group[0] != '\0';

    *owner = (struct owner){NO_UID, NO_GID};
    if (user[0] != '\0' || !names_group) {
        const struct passwd *entry = user[0] != '+' ? getpwnam(user) : NULL;
        if (entry != NULL)
            owner->uid = entry->pw_uid;
        else if (!parse_id(user, &owner->uid))
            return fail(error, ERROR_USAGE, 0, "unknown user '%s'", user);

        if (group != NULL && !names_group) {
            entry = entry != NULL ? entry : getpwuid(owner->uid);
            if (entry == NULL)
                return fail(error, ERROR_USAGE, 0, "user '%s' has no login group", user);
            owner->gid = entry->pw_gid;
        }
    }
    return !names_group || group_parse(group, &owner->gid, error);
}

char *user_name(uid_t uid)
{
    const struct passwd *entry = getpwuid(uid);
    return entry != NULL ? copy_string(entry->pw_name) : NULL;
}

char *user_label(uid_t uid)
{
    char *name = user_name(uid);
    return name != NULL ? name : text_format("%u", uid);
}

char *group_label(gid_t gid)
{
    const struct group *entry = getgrgid(gid);
    return entry != NULL ? copy_string(entry->gr_name) : text_format("%u", gid);
}
