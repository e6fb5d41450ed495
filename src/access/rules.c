#include "access/rules.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>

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

bool rule_is_permission(enum rule rule)
{
    return rule <= RULE_ACL_MASK;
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

bool verdict_allows(const struct verdict *verdict)
{
    return verdict->blocker_count == 0 && verdict->doubt == DOUBT_NONE;
}

void verdict_merge_repeats(struct verdict *verdict)
{
    size_t kept = 0;
    for (size_t i = 0; i < verdict->blocker_count; i++) {
        const struct blocker next = verdict->blockers[i];
        struct blocker *same = verdict->blockers;
        while (same < verdict->blockers + kept &&
               !(same->rule == next.rule && node_same(&same->object->node, &next.object->node) &&
                 strcmp(same->object->path, next.object->path) == 0))
            same++;
        if (same == verdict->blockers + kept)
            verdict->blockers[kept++] = next;
        same->wanted |= next.wanted;
        same->lacks |= next.lacks;
        same->doubtful &= next.doubtful;
    }
    verdict->blocker_count = kept;
}

void verdict_refuse(struct verdict *verdict, const struct object *object, enum rule rule,
                    unsigned wanted, int errnum)
{
    verdict_block(verdict, (struct blocker){object, rule, wanted, wanted, errnum, false});
}

static bool may_be_unmapped(const struct user *user, const struct node *node)
{
    return id_may_be_unmapped(&user->uids, node->uid) || id_may_be_unmapped(&user->gids, node->gid);
}

static bool is_surely_unmapped(const struct user *user, const struct node *node)
{
    return (id_may_be_unmapped(&user->uids, node->uid) && !user->uids.ambiguous) ||
           (id_may_be_unmapped(&user->gids, node->gid) && !user->gids.ambiguous);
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

unsigned rights_granted(const struct user *user, const struct object *object)
{
    unsigned rights = 0;
    for (unsigned right = X_OK; right <= R_OK; right <<= 1)
        rights |= grant_by_class(user, object, right).rights & right;
    return rights;
}

static bool capability_overrides(const struct user *user, mode_t mode, unsigned wanted)
{
    const unsigned reading = S_ISDIR(mode) ? R_OK | X_OK : R_OK;
    if ((wanted & ~reading) == 0 && user_has_capability(user, CAP_DAC_READ_SEARCH))
        return true;
    const bool executable = S_ISDIR(mode) || (mode & (S_IXUSR | S_IXGRP | S_IXOTH));
    return (executable || !(wanted & X_OK)) && user_has_capability(user, CAP_DAC_OVERRIDE);
}

/* All unmapped ids read alike, so a user who has one may or may not be the one that is meant. */
static bool class_is_unsure(const struct user *user, const struct object *object)
{
    const bool odd_user = id_may_be_unmapped(&user->uids, user->uid);
    const bool odd_group = user->gids.partial && user_in_group(user, user->gids.overflow);
    if (user->uid == object->node.uid)
        return odd_user;
    for (size_t i = 0; i < object->acl.count; i++) {
        const struct acl_entry *entry = &object->acl.entries[i];
        if (entry->id == NO_UID &&
            ((entry->tag == ACL_USER && odd_user) || (entry->tag == ACL_GROUP && odd_group)))
            return true;
    }
    return odd_group && id_may_be_unmapped(&user->gids, object->node.gid);
}

/* Why the mode and ACL, as we see them, might not give the kernel's answer. */
static enum doubt doubt_about_grant(const struct user *user, const struct object *object,
                                    unsigned wanted)
{
    const mode_t mode = object->node.mode;
    const bool by_owner = (wanted & ~(mode >> 6)) == 0;
    const bool by_group = (wanted & ~(mode >> 3)) == 0;
    const bool by_other = (wanted & ~mode) == 0;
    /* No ACL grants more than its mask or the bits for others. */
    if (object->acl.unreadable && user->uid != object->node.uid && (mode & S_IRWXG) &&
        (by_group || by_other))
        return DOUBT_ACL;
    const bool class_matters = by_group != by_other || (by_group && object->acl.count > 0) ||
                               (user->uid == object->node.uid && by_owner != by_other);
    return class_matters && class_is_unsure(user, object) ? DOUBT_UNMAPPED : DOUBT_NONE;
}

void may_access(const struct user *user, const struct object *object, unsigned wanted,
                struct verdict *verdict)
{
    const struct node *node = &object->node;
    const bool overrides = capability_overrides(user, node->mode, wanted);
    enum doubt doubt = object->mount.kind != MOUNT_LOCAL ? DOUBT_FILE_SYSTEM : DOUBT_NONE;
    if (!overrides || may_be_unmapped(user, node)) {
        const struct grant grant = grant_by_class(user, object, wanted);
        const unsigned lacks = wanted & ~grant.rights;
        if (doubt == DOUBT_NONE)
            doubt = doubt_about_grant(user, object, wanted);
        if (doubt == DOUBT_NONE && lacks != 0 && overrides && !is_surely_unmapped(user, node))
            doubt = DOUBT_UNMAPPED;
        if (lacks != 0)
            verdict_block(verdict,
                          (struct blocker){object, overrides ? RULE_UNMAPPED_ID : grant.rule,
                                           wanted, lacks, EACCES, doubt != DOUBT_NONE});
    }
    if (doubt != DOUBT_NONE)
        verdict_doubt(verdict, doubt, object);
}

/*
 * Whether `entry` lies in a sticky directory that `writers` share, and belongs to neither the user
 * nor that directory's owner: what the fs.protected_* settings guard against.
 */
static bool is_strangers(const struct user *user, const struct node *directory, mode_t writers,
                         const struct node *entry)
{
    return (directory->mode & S_ISVTX) && (directory->mode & writers) && entry->uid != user->uid &&
           entry->uid != directory->uid;
}

void may_reach(const struct user *user, const struct walk *walk, size_t first,
               const struct protections *protections, struct verdict *verdict)
{
    for (size_t i = first; i < walk->step_count; i++) {
        const struct step *step = &walk->steps[i];
        if (step->kind == STEP_SEARCH) {
            may_access(user, &step->object, X_OK, verdict);
        } else if (step->last_component &&
                   is_strangers(user, &step[-1].object.node, S_IWOTH, &step->object.node)) {
            if (protections->symlinks)
                verdict_refuse(verdict, &step->object, RULE_PROTECTED_SYMLINK, 0, EACCES);
            else if (protections->unknown)
                verdict_doubt(verdict, DOUBT_PROTECTIONS, &step->object);
        }
    }
}

static void may_change(const struct object *object, struct verdict *verdict)
{
    if (object->node.immutable)
        verdict_refuse(verdict, object, RULE_IMMUTABLE, W_OK, EPERM);
    if (object->node.flags_unknown)
        verdict_doubt(verdict, DOUBT_FLAGS, object);
}

void may_open(const struct user *user, const struct object *file, unsigned wanted, bool appending,
              struct verdict *verdict)
{
    const mode_t mode = file->node.mode;
    const bool writing = wanted & W_OK;
    /* A read-only file system refuses first; a read-only view of a writable one, last. */
    const bool read_only = writing && S_ISREG(mode) && file->mount.read_only;

    if ((S_ISCHR(mode) || S_ISBLK(mode)) && file->mount.no_dev)
        verdict_refuse(verdict, file, RULE_NODEV_MOUNT, wanted, EACCES);
    if (read_only && !file->mount.writable_elsewhere)
        verdict_refuse(verdict, file, RULE_READONLY_MOUNT, W_OK, EROFS);
    if (writing)
        may_change(file, verdict);
    may_access(user, file, wanted, verdict);
    if (writing && file->node.append_only && !appending)
        verdict_refuse(verdict, file, RULE_APPEND_ONLY, W_OK, EPERM);
    if (read_only && file->mount.writable_elsewhere)
        verdict_refuse(verdict, file, RULE_READONLY_MOUNT, W_OK, EROFS);
    if (S_ISSOCK(mode))
        verdict_refuse(verdict, file, RULE_WRONG_TYPE, wanted, ENXIO);
}

void may_execute(const struct user *user, const struct object *file, struct verdict *verdict)
{
    if (!S_ISREG(file->node.mode)) {
        verdict_refuse(verdict, file, RULE_WRONG_TYPE, X_OK, EACCES);
        return;
    }
    if (file->mount.no_exec)
        verdict_refuse(verdict, file, RULE_NOEXEC_MOUNT, X_OK, EACCES);
    may_access(user, file, X_OK, verdict);
}

void may_write(const struct user *user, const struct object *file, bool appending,
               struct verdict *verdict)
{
    may_open(user, file, W_OK, appending, verdict);
}

void may_open_creating(const struct user *user, const struct object *directory,
                       const struct object *file, const struct protections *protections,
                       struct verdict *verdict)
{
    /* No setting turns this off for anything but regular files and FIFOs. */
    const unsigned level = S_ISREG(file->node.mode)    ? protections->regular
                           : S_ISFIFO(file->node.mode) ? protections->fifos
                                                       : 1;
    if (!is_strangers(user, &directory->node, level == 1 ? S_IWOTH : S_IWOTH | S_IWGRP,
                      &file->node))
        return;
    if (level > 0)
        verdict_refuse(verdict, file, RULE_PROTECTED_REGULAR, W_OK, EACCES);
    else if (protections->unknown)
        verdict_doubt(verdict, DOUBT_PROTECTIONS, file);
}

void may_create(const struct user *user, const struct object *directory, struct verdict *verdict)
{
    if (directory->mount.read_only)
        verdict_refuse(verdict, directory, RULE_READONLY_MOUNT, W_OK, EROFS);
    may_change(directory, verdict);
    may_access(user, directory, W_OK | X_OK, verdict);
}

void may_create_and_delete(const struct user *user, const struct object *directory,
                           struct verdict *verdict)
{
    may_create(user, directory, verdict);
    if (directory->node.append_only)
        verdict_refuse(verdict, directory, RULE_APPEND_ONLY, W_OK, EPERM);
}

static void may_pass_sticky(const struct user *user, const struct object *directory,
                            const struct object *entry, struct verdict *verdict)
{
    if (capable_over(user, &entry->node, CAP_FOWNER))
        return;
    const bool owns = user->uid == entry->node.uid || user->uid == directory->node.uid;
    const bool unsure =
        owns ? id_may_be_unmapped(&user->uids, user->uid)
             : user_has_capability(user, CAP_FOWNER) && !is_surely_unmapped(user, &entry->node);
    if (unsure)
        verdict_doubt(verdict, DOUBT_UNMAPPED, entry);
    if (!owns)
        verdict_block(verdict, (struct blocker){directory, RULE_STICKY, W_OK, W_OK, EPERM,
                                                unsure || directory->mount.kind != MOUNT_LOCAL});
}

void may_delete(const struct user *user, const struct object *directory, const struct object *entry,
                struct verdict *verdict)
{
    may_create_and_delete(user, directory, verdict);
    if (directory->node.mode & S_ISVTX)
        may_pass_sticky(user, directory, entry, verdict);
    may_change(entry, verdict);
    if (entry->node.append_only)
        verdict_refuse(verdict, entry, RULE_APPEND_ONLY, W_OK, EPERM);
    if (node_crosses_mount(&directory->node, &entry->node))
        verdict_refuse(verdict, entry, RULE_MOUNTPOINT, W_OK, EBUSY);
}
