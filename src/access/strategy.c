#include "access/strategy.h"

#include "fs/abilities.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/fs.h>
#include <string.h>

static const struct {
    const char *name, *text;
} reasons[] = {
    [REASON_NONE] = {NULL, "nothing stands in the way"},
    [REASON_REQUESTED] = {"requested", "that was asked for"},
    [REASON_APPEND] = {"append", "an append need not copy the file"},
    [REASON_MOUNTPOINT] = {"mountpoint", "it is a mount point"},
    [REASON_HARDLINKS] = {"hardlinks", "it has other hard links"},
    [REASON_DIRECTORY] = {"directory", "its directory does not let it be replaced"},
    [REASON_UNMAPPED_ID] = {"unmapped_id", "this user namespace may not map its owner or group"},
    [REASON_MOUNTED] = {"mounted", "it is mounted somewhere else"},
    [REASON_IN_USE] = {"in_use", "another process has it open for writing"},
    [REASON_HIDDEN_IDENTITY] = {"file_system", "this file system does not show its ACL or links"},
    [REASON_OWNER] = {"owner", "a new file cannot be given its owner"},
    [REASON_GROUP] = {"group", "a new file cannot be given its group"},
    [REASON_MODE] = {"mode", "a new file cannot be given its mode"},
    [REASON_ACL] = {"acl", "a new file cannot be given its ACL"},
    [REASON_XATTR] = {"xattr", "a new file cannot be given its extended attributes"},
    [REASON_FLAGS] = {"flags", "a new file cannot be given its inode flags"},
    [REASON_FILE_SYSTEM] = {"file_system", "on this file system a rename can leave the name empty"},
};

const char *strategy_name(enum strategy strategy)
{
    static const char *const names[] = {NULL, "atomic", "inplace", "rename", "stream"};
    return names[strategy];
}

const char *reason_name(enum reason reason)
{
    return reasons[reason].name;
}

const char *reason_text(enum reason reason)
{
    return reasons[reason].text;
}

struct obstacles obstacles_in_place(const struct user *user, const struct walk *walk, bool by_rules)
{
    const struct node *file = &walk->target.node;
    struct obstacles obstacles = {
        .hardlinks = file->links > 1,
        .directory = walk->nameless,
        .risky_rename = rename_has_gap(&walk->target.mount),
        .unmapped_id = id_may_be_unmapped(&user->uids, file->uid) ||
                       id_may_be_unmapped(&user->gids, file->gid),
        .lost = file->encrypted && !walk_directory(walk)->node.encrypted ? ASPECT_FLAGS : 0,
    };

    AUTO(verdict_release) struct verdict verdict = {0};
    if (!walk->nameless)
        may_delete(user, walk_directory(walk), &walk->target, &verdict);
    for (size_t i = 0; i < verdict.blocker_count; i++) {
        const struct blocker *blocker = &verdict.blockers[i];
        if (blocker->rule == RULE_MOUNTPOINT)
            obstacles.mountpoint = true;
        else if (by_rules || blocker->errnum != EACCES)
            obstacles.directory = true;
    }
    return obstacles;
}

static bool may_set_xattr(const struct user *user, const char *name)
{
    /* A security module decides about its own label; the rest of security.* is the admin's. */
    const bool privileged = strncmp(name, "trusted.", strlen("trusted.")) == 0 ||
                            (strncmp(name, "security.", strlen("security.")) == 0 &&
                             strcmp(name, "security.selinux") != 0);
    return !privileged || (user_has_capability(user, CAP_SYS_ADMIN) && !user->uids.partial);
}

unsigned predict_lost_aspects(const struct user *user, const struct node *directory,
                              const struct identity *wanted)
{
    const gid_t initial_group = directory->mode & S_ISGID ? directory->gid : user->gid;
    const bool may_chown = user_has_capability(user, CAP_CHOWN);
    const bool given_away = wanted->uid != user->uid;
    const bool in_group = user_in_group(user, wanted->gid);
    unsigned lost = wanted->unreadable;

    if (given_away && !may_chown)
        lost |= ASPECT_OWNER;
    if (wanted->gid != initial_group && !in_group && !may_chown)
        lost |= ASPECT_GROUP;
    if (((wanted->mode & (S_ISUID | S_ISGID)) && given_away &&
         !user_has_capability(user, CAP_FOWNER)) ||
        ((wanted->mode & S_ISGID) && !in_group && !user_has_capability(user, CAP_FSETID)))
        lost |= ASPECT_MODE;
    for (size_t i = 0; i < wanted->acl.count; i++) {
        const struct acl_entry *entry = &wanted->acl.entries[i];
        if ((entry->tag == ACL_USER || entry->tag == ACL_GROUP) && entry->id == NO_UID)
            lost |= ASPECT_ACL;
    }
    for (size_t i = 0; i < wanted->xattr_count; i++)
        if (!may_set_xattr(user, wanted->xattrs[i].name))
            lost |= ASPECT_XATTR;
    /* FS_NOCOW_FL can be set only on an empty file, and FS_JOURNAL_DATA_FL needs a capability. */
    if ((wanted->flags.flags & (FS_NOCOW_FL | FS_VERITY_FL)) ||
        ((wanted->flags.flags & FS_JOURNAL_DATA_FL) &&
         !user_has_capability(user, CAP_SYS_RESOURCE)))
        lost |= ASPECT_FLAGS;
    return lost;
}

bool may_hide_acl(const struct object *file, const struct identity *identity)
{
    return identity->no_xattrs && is_opaque(&file->mount);
}

static enum reason first_reason(struct obstacles obstacles)
{
    if (obstacles.mountpoint)
        return REASON_MOUNTPOINT;
    if (obstacles.hardlinks)
        return REASON_HARDLINKS;
    if (obstacles.directory)
        return REASON_DIRECTORY;
    if (obstacles.unmapped_id)
        return REASON_UNMAPPED_ID;
    if (obstacles.mounted)
        return REASON_MOUNTED;
    if (obstacles.in_use)
        return REASON_IN_USE;
    if (obstacles.hidden_identity)
        return REASON_HIDDEN_IDENTITY;
    /* The aspects are in the order of their reasons. */
    return obstacles.lost != 0 ? (enum reason)(REASON_OWNER + __builtin_ctz(obstacles.lost))
                               : REASON_NONE;
}

struct choice choose_strategy(enum strategy asked, bool appending, struct obstacles obstacles)
{
    const enum reason reason = first_reason(obstacles);
    switch (asked) {
    case STRATEGY_INPLACE:
        return (struct choice){STRATEGY_INPLACE, REASON_REQUESTED};
    case STRATEGY_ATOMIC:
        return (struct choice){reason == REASON_NONE ? STRATEGY_ATOMIC : STRATEGY_AUTO, reason};
    case STRATEGY_RENAME:
        if (obstacles.mountpoint || obstacles.directory)
            return (struct choice){STRATEGY_AUTO,
                                   obstacles.mountpoint ? REASON_MOUNTPOINT : REASON_DIRECTORY};
        return (struct choice){STRATEGY_RENAME, reason};
    default:
        if (appending)
            return (struct choice){STRATEGY_INPLACE, REASON_APPEND};
        if (reason == REASON_NONE && obstacles.risky_rename)
            return (struct choice){STRATEGY_INPLACE, REASON_FILE_SYSTEM};
        return (struct choice){reason == REASON_NONE ? STRATEGY_ATOMIC : STRATEGY_INPLACE, reason};
    }
}

bool choice_renames(struct choice choice)
{
    return choice.strategy == STRATEGY_ATOMIC || choice.strategy == STRATEGY_RENAME;
}

bool target_is_stream(const struct walk *walk)
{
    const struct object *target = &walk->target;
    if (walk->end != WALK_FOUND)
        return false;
    if (S_ISCHR(target->node.mode))
        return strcmp(target->path, "/dev/null") == 0;
    return S_ISREG(target->node.mode) &&
           (target->mount.kind == MOUNT_PROC || target->mount.kind == MOUNT_KERNEL);
}
