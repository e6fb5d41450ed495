#include "access/rules.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>

static const char *const rule_names[] = {
    [RULE_MODE_OWNER] = "mode_owner",
    [RULE_MODE_GROUP] = "mode_group",
    [RULE_MODE_OTHER] = "mode_other",
    [RULE_ACL_USER] = "acl_user",
    [RULE_ACL_GROUP] = "acl_group",
    [RULE_ACL_MASK] = "acl_mask",
    [RULE_STICKY] = "sticky",
    [RULE_READONLY_MOUNT] = "readonly_mount",
    [RULE_NOEXEC_MOUNT] = "noexec_mount",
    [RULE_NODEV_MOUNT] = "nodev_mount",
    [RULE_MOUNTPOINT] = "mountpoint",
    [RULE_IMMUTABLE] = "immutable",
    [RULE_APPEND_ONLY] = "append_only",
    [RULE_PROTECTED_SYMLINK] = "protected_symlink",
    [RULE_PROTECTED_REGULAR] = "protected_regular",
    [RULE_UNMAPPED_ID] = "unmapped_id",
    [RULE_WRONG_TYPE] = "wrong_type",
};

const char *rule_name(enum rule rule)
{
    return rule_names[rule];
}

void verdict_block(struct verdict *verdict, struct blocker blocker)
{
    verdict->blockers = resize(verdict->blockers, verdict->blocker_count + 1, sizeof blocker);
    verdict->blockers[verdict->blocker_count++] = blocker;
}

void verdict_doubt(struct verdict *verdict, enum doubt doubt, const struct object *object)
{
    if (verdict->doubt == DOUBT_NONE) {
        verdict->doubt = doubt;
        verdict->doubted = object;
    }
}

void verdict_release(struct verdict *verdict)
{
    free(verdict->blockers);
    *verdict = (struct verdict){0};
}

static void block_write(struct verdict *verdict, const struct object *object, enum rule rule,
                        int errnum)
{
    verdict_block(verdict, (struct blocker){object, rule, W_OK, W_OK, errnum});
}

static bool may_be_unmapped(const struct user *user, const struct node *node)
{
    return id_may_be_unmapped(&user->uids, node->uid) || id_may_be_unmapped(&user->gids, node->gid);
}

bool capable_over(const struct user *user, const struct node *node, unsigned capability)
{
    return user_has_capability(user, capability) && !may_be_unmapped(user, node);
}

struct grant {
    enum rule rule;
    unsigned rights;
};

static struct grant grant_by_acl(const struct user *user, const struct object *object,
                                 unsigned wanted)
{
    const unsigned mask = (object->node.mode >> 3) & S_IRWXO;
    struct grant grant = {RULE_MODE_OTHER, object->node.mode & S_IRWXO};
    for (size_t i = 0; i < object->acl.count; i++) {
        const struct acl_entry *entry = &object->acl.entries[i];
        if (entry->tag == ACL_USER && entry->id == user->uid) {
            grant = (struct grant){RULE_ACL_USER, entry->rights};
            break;
        }
        const gid_t gid = entry->tag == ACL_GROUP ? entry->id : object->node.gid;
        if ((entry->tag == ACL_GROUP || entry->tag == ACL_GROUP_OBJ) && user_in_group(user, gid)) {
            /* One entry must hold all that is wanted: the rights of two groups do not add up. */
            grant = (struct grant){RULE_ACL_GROUP, entry->rights};
            if ((wanted & ~grant.rights) == 0)
                break;
        }
    }
    if (grant.rule == RULE_MODE_OTHER)
        return grant;
    return (struct grant){wanted & ~grant.rights ? grant.rule : RULE_ACL_MASK, grant.rights & mask};
}

/* One class decides, even if a later one is wider. Zero group bits turn the ACL off. */
static struct grant grant_by_class(const struct user *user, const struct object *object,
                                   unsigned wanted)
{
    const mode_t mode = object->node.mode;
    if (user->uid == object->node.uid)
        return (struct grant){RULE_MODE_OWNER, (mode >> 6) & S_IRWXO};
    if (object->acl.count > 0 && (mode & S_IRWXG))
        return grant_by_acl(user, object, wanted);
    if (user_in_group(user, object->node.gid))
        return (struct grant){RULE_MODE_GROUP, (mode >> 3) & S_IRWXO};
    return (struct grant){RULE_MODE_OTHER, mode & S_IRWXO};
}

static bool capability_overrides(const struct user *user, mode_t mode, unsigned wanted)
{
    const unsigned reading = S_ISDIR(mode) ? R_OK | X_OK : R_OK;
    if ((wanted & ~reading) == 0 && user_has_capability(user, CAP_DAC_READ_SEARCH))
        return true;
    const bool executable = S_ISDIR(mode) || (mode & (S_IXUSR | S_IXGRP | S_IXOTH));
    return (executable || !(wanted & X_OK)) && user_has_capability(user, CAP_DAC_OVERRIDE);
}

void may_access(const struct user *user, const struct object *object, unsigned wanted,
                struct verdict *verdict)
{
    const struct node *node = &object->node;
    if (object->mount.kind != MOUNT_LOCAL)
        verdict_doubt(verdict, DOUBT_FILE_SYSTEM, object);
    const bool overrides = capability_overrides(user, node->mode, wanted);
    if (overrides && !may_be_unmapped(user, node))
        return;

    if (object->acl.unreadable && user->uid != node->uid && (node->mode & S_IRWXG))
        verdict_doubt(verdict, DOUBT_ACL, object);
    const struct grant grant = grant_by_class(user, object, wanted);
    const unsigned lacks = wanted & ~grant.rights;
    if (lacks == 0)
        return;
    if (overrides && (user->uids.ambiguous || user->gids.ambiguous))
        verdict_doubt(verdict, DOUBT_UNMAPPED, object);
    verdict_block(verdict, (struct blocker){object, overrides ? RULE_UNMAPPED_ID : grant.rule,
                                            wanted, lacks, EACCES});
}

static bool is_shared_sticky(const struct node *directory, mode_t writers)
{
    return (directory->mode & S_ISVTX) && (directory->mode & writers);
}

void may_reach(const struct user *user, const struct walk *walk, size_t first,
               const struct protections *protections, struct verdict *verdict)
{
    for (size_t i = first; i < walk->step_count; i++) {
        const struct step *step = &walk->steps[i];
        if (step->kind == STEP_SEARCH) {
            may_access(user, &step->object, X_OK, verdict);
            continue;
        }
        const struct node *directory = &step[-1].object.node;
        const uid_t owner = step->object.node.uid;
        if (protections->symlinks && step->last_component && is_shared_sticky(directory, S_IWOTH) &&
            owner != user->uid && owner != directory->uid)
            verdict_block(verdict,
                          (struct blocker){&step->object, RULE_PROTECTED_SYMLINK, 0, 0, EACCES});
    }
}

/* The kernel's inode_permission() for anything that includes writing. */
static void may_modify(const struct user *user, const struct object *object, unsigned wanted,
                       struct verdict *verdict)
{
    if (object->node.immutable)
        block_write(verdict, object, RULE_IMMUTABLE, EPERM);
    may_access(user, object, wanted, verdict);
}

void may_write(const struct user *user, const struct object *file, bool appending,
               struct verdict *verdict)
{
    const mode_t mode = file->node.mode;
    if ((S_ISCHR(mode) || S_ISBLK(mode)) && file->mount.no_dev)
        block_write(verdict, file, RULE_NODEV_MOUNT, EACCES);
    if (S_ISREG(mode) && file->mount.read_only)
        block_write(verdict, file, RULE_READONLY_MOUNT, EROFS);
    may_modify(user, file, W_OK, verdict);
    if (file->node.append_only && !appending)
        block_write(verdict, file, RULE_APPEND_ONLY, EPERM);
}

void may_open_creating(const struct user *user, const struct object *directory,
                       const struct object *file, const struct protections *protections,
                       struct verdict *verdict)
{
    /* No setting turns this off for anything but regular files and FIFOs. */
    const unsigned level = S_ISREG(file->node.mode)    ? protections->regular
                           : S_ISFIFO(file->node.mode) ? protections->fifos
                                                       : 1;
    if (level > 0 && is_shared_sticky(&directory->node, level > 1 ? S_IWOTH | S_IWGRP : S_IWOTH) &&
        file->node.uid != user->uid && file->node.uid != directory->node.uid)
        block_write(verdict, file, RULE_PROTECTED_REGULAR, EACCES);
}

void may_create(const struct user *user, const struct object *directory, struct verdict *verdict)
{
    if (directory->mount.read_only)
        block_write(verdict, directory, RULE_READONLY_MOUNT, EROFS);
    may_modify(user, directory, W_OK | X_OK, verdict);
}

void may_delete(const struct user *user, const struct object *directory, const struct object *entry,
                struct verdict *verdict)
{
    may_create(user, directory, verdict);
    if (directory->node.append_only)
        block_write(verdict, directory, RULE_APPEND_ONLY, EPERM);
    if ((directory->node.mode & S_ISVTX) && user->uid != entry->node.uid &&
        user->uid != directory->node.uid && !capable_over(user, &entry->node, CAP_FOWNER))
        block_write(verdict, directory, RULE_STICKY, EPERM);
    if (entry->node.immutable)
        block_write(verdict, entry, RULE_IMMUTABLE, EPERM);
    if (entry->node.append_only)
        block_write(verdict, entry, RULE_APPEND_ONLY, EPERM);
    if (node_crosses_mount(&directory->node, &entry->node))
        block_write(verdict, entry, RULE_MOUNTPOINT, EBUSY);
}
