#include "access/accounts.h"

#include "base/fd.h"
#include "base/text.h"
#include "fs/walk.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LARGEST_FILE = 64 * 1024 * 1024
};

struct entry {
    char *name;
    uid_t uid; /* of a user */
    gid_t gid; /* of a user, a group, or the group that has this member */
};

struct entries {
    struct entry *items;
    size_t count;
};

struct accounts {
    struct entries users, groups, members;
    char *unread; /* the real path of a file that could not be read, or NULL */
    int errnum;
    const char *flaw; /* in that file, or NULL if `errnum` says why */
};

static void add_entry(struct entries *entries, const char *name, uid_t uid, gid_t gid)
{
    /* These stand for entries in NIS, and have no ids of their own. */
    if (name[0] == '+' || name[0] == '-')
        return;
    entries->items = resize(entries->items, entries->count + 1, sizeof *entries->items);
    entries->items[entries->count++] = (struct entry){copy_string(name), uid, gid};
}

static const struct entry *find_name(const struct entries *entries, const char *name)
{
    for (size_t i = 0; i < entries->count; i++)
        if (strcmp(entries->items[i].name, name) == 0)
            return &entries->items[i];
    return NULL;
}

/*
 * Records damage that makes the C library silently skip an account or a group member. An audit
 * would then pass without having checked that user.
 */
static void note_flaw(struct accounts *accounts, const char *flaw)
{
    if (accounts->unread == NULL)
        accounts->flaw = flaw;
}

static bool take_user(struct accounts *accounts, FILE *file)
{
    const struct passwd *user = fgetpwent(file);
    if (user == NULL)
        return false;
    add_entry(&accounts->users, user->pw_name, user->pw_uid, user->pw_gid);
    const char *carriage_return = user->pw_shell != NULL ? strchr(user->pw_shell, '\r') : NULL;
    if (carriage_return != NULL && carriage_return[1] != '\0')
        note_flaw(accounts, "its lines end in a carriage return, not in LF");
    return true;
}

static bool take_group(struct accounts *accounts, FILE *file)
{
    const struct group *group = fgetgrent(file);
    if (group == NULL)
        return false;
    add_entry(&accounts->groups, group->gr_name, 0, group->gr_gid);
    for (char **member = group->gr_mem; member != NULL && *member != NULL; member++) {
        add_entry(&accounts->members, *member, 0, group->gr_gid);
        const size_t length = strlen(*member);
        if (strchr(*member, '\r') != NULL ||
            (length > 0 && strchr(" \t", (*member)[length - 1]) != NULL))
            note_flaw(accounts, "a list of members has a carriage return, or a space after a name");
    }
    return true;
}

/* An image is not trusted to have a plain file of a sane size there. */
static FILE *open_database(const struct root *root, const char *path)
{
    AUTO(walk_release) struct walk walk = walk_path(path, (struct walk_options){.root = root});
    const struct object *file = &walk.target;
    errno = walk.end != WALK_FOUND ? walk.errnum
            : !S_ISREG(file->node.mode) || file->mount.kind == MOUNT_PROC ||
                    file->mount.kind == MOUNT_KERNEL
                ? EINVAL
            : file->node.size > LARGEST_FILE ? EFBIG
                                             : 0;
    return errno == 0 ? stream_of(walk_open(&walk, O_RDONLY | O_NONBLOCK)) : NULL;
}

static void read_database(struct accounts *accounts, const struct root *root, const char *path,
                          bool (*take)(struct accounts *accounts, FILE *file))
{
    FILE *file = open_database(root, path);
    while (file != NULL && take(accounts, file))
        continue;
    const bool whole = file != NULL ? feof(file) : errno == ENOENT;
    if ((!whole || accounts->flaw != NULL) && accounts->unread == NULL) {
        accounts->errnum = whole ? 0 : errno;
        accounts->unread = root_real_path(root, path);
    }
    if (file != NULL)
        (void)fclose(file);
}

struct accounts *accounts_read(const struct root *root)
{
    struct accounts *accounts = copy_bytes(&(struct accounts){0}, sizeof *accounts);
    read_database(accounts, root, "/etc/passwd", take_user);
    read_database(accounts, root, "/etc/group", take_group);
    return accounts;
}

bool accounts_are_whole(const struct accounts *accounts, struct error *error)
{
    return accounts == NULL || accounts->unread == NULL ||
           fail(error, ERROR_USAGE, accounts->errnum, "cannot read %s: %s", accounts->unread,
                accounts->flaw != NULL       ? accounts->flaw
                : accounts->errnum == EINVAL ? "it is not a regular file"
                                             : strerror(accounts->errnum));
}

static void entries_release(struct entries *entries)
{
    for (size_t i = 0; i < entries->count; i++)
        free(entries->items[i].name);
    free(entries->items);
}

void accounts_free(struct accounts *accounts)
{
    if (accounts == NULL)
        return;
    entries_release(&accounts->users);
    entries_release(&accounts->groups);
    entries_release(&accounts->members);
    free(accounts->unread);
    free(accounts);
}

static struct account from_system(const struct passwd *user)
{
    return user != NULL ? (struct account){user->pw_name, user->pw_uid, user->pw_gid}
                        : (struct account){0};
}

static struct account from_image(const struct entry *user)
{
    return user != NULL ? (struct account){user->name, user->uid, user->gid} : (struct account){0};
}

struct account account_named(const struct accounts *accounts, const char *name)
{
    return accounts == NULL ? from_system(getpwnam(name))
                            : from_image(find_name(&accounts->users, name));
}

struct account account_of(const struct accounts *accounts, uid_t uid)
{
    if (accounts == NULL)
        return from_system(getpwuid(uid));
    for (size_t i = 0; i < accounts->users.count; i++)
        if (accounts->users.items[i].uid == uid)
            return from_image(&accounts->users.items[i]);
    return from_image(NULL);
}

void accounts_each(const struct accounts *accounts,
                   void (*visit)(void *context, struct account account), void *context)
{
    /* The system's are copied first, since `visit` may make look-ups of its own. */
    AUTO(entries_release) struct entries listed = {0};
    if (accounts == NULL) {
        setpwent();
        for (const struct passwd *user; (user = getpwent()) != NULL;)
            add_entry(&listed, user->pw_name, user->pw_uid, user->pw_gid);
        endpwent();
    }
    const struct entries *users = accounts != NULL ? &accounts->users : &listed;
    for (size_t i = 0; i < users->count; i++)
        visit(context, from_image(&users->items[i]));
}

static gid_t *groups_in_system(struct account account, size_t *count)
{
    AUTO_FREE char *name = copy_string(account.name);
    gid_t *groups = NULL;
    *count = 0;
    /*
     * getgrouplist(3) fails and raises `found` if the array is too small. musl's also fails,
     * without raising it, if it cannot read /etc/group.
     */
    for (int room = 0, found = 1; room < found;) {
        room = found;
        groups = resize(groups, (size_t)room, sizeof *groups);
        if (getgrouplist(name, account.gid, groups, &found) >= 0)
            *count = (size_t)found;
    }
    return groups;
}

gid_t *account_groups(const struct accounts *accounts, struct account account, size_t *count)
{
    if (accounts == NULL)
        return groups_in_system(account, count);
    gid_t *groups = copy_bytes(&account.gid, sizeof *groups);
    *count = 1;
    for (size_t i = 0; i < accounts->members.count; i++) {
        if (strcmp(accounts->members.items[i].name, account.name) == 0) {
            groups = resize(groups, *count + 1, sizeof *groups);
            groups[(*count)++] = accounts->members.items[i].gid;
        }
    }
    return groups;
}

bool group_named(const struct accounts *accounts, const char *name, gid_t *gid)
{
    if (accounts == NULL) {
        const struct group *group = getgrnam(name);
        if (group != NULL)
            *gid = group->gr_gid;
        return group != NULL;
    }
    const struct entry *group = find_name(&accounts->groups, name);
    if (group != NULL)
        *gid = group->gid;
    return group != NULL;
}

const char *group_name_of(const struct accounts *accounts, gid_t gid)
{
    if (accounts == NULL) {
        const struct group *group = getgrgid(gid);
        return group != NULL ? group->gr_name : NULL;
    }
    for (size_t i = 0; i < accounts->groups.count; i++)
        if (accounts->groups.items[i].gid == gid)
            return accounts->groups.items[i].name;
    return NULL;
}
