#include "access/rules.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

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
    [RULE_INTERPRETER] = "interpreter",
    [RULE_NOT_OWNER] = "not_owner",
    [RULE_DEFAULT_ACL] = "default_acl",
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

static bool is_out_of_scope(const struct user *user, const struct node *node)
{
    return user->scope != NULL && !(id_map_holds(&user->scope->uids, node->uid) &&
                                    id_map_holds(&user->scope->gids, node->gid));
}

static bool is_surely_unmapped(const struct user *user, const struct node *node)
{
    return is_out_of_scope(user, node) ||
           (id_may_be_unmapped(&user->uids, node->uid) && !user->uids.ambiguous) ||
           (id_may_be_unmapped(&user->gids, node->gid) && !user->gids.ambiguous);
}

static bool may_be_unmapped(const struct user *user, const struct node *node)
{
    return is_out_of_scope(user, node) || id_may_be_unmapped(&user->uids, node->uid) ||
           id_may_be_unmapped(&user->gids, node->gid);
}

/* What an idmapped mount makes of an id. A later value is worse. */
enum mapping {
    MAPPED,
    PERHAPS_UNMAPPED,
    UNMAPPED,
};

static enum mapping mapping_of_shown(const struct mount_ids *ids, uint32_t id)
{
    if (id != ids->overflow)
        return MAPPED;
    return ids->known && !id_map_holds(&ids->map, id) ? UNMAPPED : PERHAPS_UNMAPPED;
}

static enum mapping mapping_of_stored(const struct mount_ids *ids, uint32_t id)
{
    if (id == ANY_ID || id == NO_UID)
        return MAPPED;
    return !ids->known ? PERHAPS_UNMAPPED : id_map_holds(&ids->map, id) ? MAPPED : UNMAPPED;
}

static enum mapping mapping_on(const struct object *object, uid_t uid, gid_t gid,
                               enum mapping (*of_id)(const struct mount_ids *ids, uint32_t id))
{
    const struct mount_entry *mount = object->mount_entry;
    if (mount == NULL || !mount->idmapped)
        return MAPPED;
    return MAX(of_id(&mount->uids, uid), of_id(&mount->gids, gid));
}

static enum mapping mapping_of_inode(const struct object *object)
{
    return mapping_on(object, object->node.uid, object->node.gid, mapping_of_shown);
}

bool mount_maps(const struct object *object, uid_t uid, gid_t gid)
{
    return mapping_of_inode(object) == MAPPED &&
           mapping_on(object, uid, gid, mapping_of_stored) == MAPPED;
}

static void require_mapping(enum mapping mapping, const struct object *object, unsigned wanted,
                            int errnum, struct verdict *verdict)
{
    if (mapping == UNMAPPED)
        verdict_refuse(verdict, object, RULE_UNMAPPED_ID, wanted, errnum);
    else if (mapping == PERHAPS_UNMAPPED)
        verdict_doubt(verdict, DOUBT_ID_MAP, object);
}

/* An owner that an idmapped mount does not map reads as the overflow uid, but is not that user. */
static bool is_owner(uid_t uid, const struct object *object)
{
    return uid == object->node.uid && mapping_on(object, uid, NO_GID, mapping_of_shown) != UNMAPPED;
}

static bool is_in_group_of(const struct user *user, const struct object *object)
{
    return user_in_group(user, object->node.gid) &&
           mapping_on(object, NO_UID, object->node.gid, mapping_of_shown) != UNMAPPED;
}

bool capable_over(const struct user *user, const struct node *node, unsigned capability)
{
    return user_has_capability(user, capability) && !may_be_unmapped(user, node);
}

static struct grant grant_by_acl(const struct user *user, const struct object *object,
                                 unsigned wanted)
{
    const unsigned mask = (object->node.mode >> 3) & S_IRWXO;
    struct grant grant = {RULE_MODE_OTHER, object->node.mode & S_IRWXO, NULL};
    for (size_t i = 0; i < object->acl.count; i++) {
        const struct acl_entry *entry = &object->acl.entries[i];
        if (entry->tag == ACL_USER && entry->id == user->uid) {
            grant = (struct grant){RULE_ACL_USER, entry->rights, entry};
            break;
        }
        if ((entry->tag == ACL_GROUP && user_in_group(user, entry->id)) ||
            (entry->tag == ACL_GROUP_OBJ && is_in_group_of(user, object))) {
            /* One entry must hold all that is wanted: the rights of two groups do not add up. */
            grant = (struct grant){RULE_ACL_GROUP, entry->rights, entry};
            if ((wanted & ~grant.rights) == 0)
                break;
        }
    }
    if (grant.rule == RULE_MODE_OTHER)
        return grant;
    return (struct grant){wanted & ~grant.rights ? grant.rule : RULE_ACL_MASK, grant.rights & mask,
                          grant.entry};
}

/* One class decides, even if a later one is wider. Zero group bits turn the ACL off. */
struct grant grant_for(const struct user *user, const struct object *object, unsigned wanted)
{
    const mode_t mode = object->node.mode;
    if (is_owner(user->uid, object))
        return (struct grant){RULE_MODE_OWNER, (mode >> 6) & S_IRWXO, NULL};
    if (object->acl.count > 0 && (mode & S_IRWXG))
        return grant_by_acl(user, object, wanted);
    if (is_in_group_of(user, object))
        return (struct grant){RULE_MODE_GROUP, (mode >> 3) & S_IRWXO, NULL};
    return (struct grant){RULE_MODE_OTHER, mode & S_IRWXO, NULL};
}

unsigned rights_granted(const struct user *user, const struct object *object)
{
    unsigned rights = 0;
    for (unsigned right = X_OK; right <= R_OK; right <<= 1)
        rights |= grant_for(user, object, right).rights & right;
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

/*
 * All unmapped ids read as the overflow id. If the user has one, it is unknown whether the file's
 * owner, group or ACL entry is the same id.
 */
static bool class_is_unsure(const struct user *user, const struct object *object)
{
    const bool uid_unmapped = id_may_be_unmapped(&user->uids, user->uid);
    const bool gid_unmapped = user->gids.partial && user_in_group(user, user->gids.overflow);
    if (user->uid == object->node.uid)
        return uid_unmapped;
    for (size_t i = 0; i < object->acl.count; i++) {
        const struct acl_entry *entry = &object->acl.entries[i];
        if (entry->id == NO_UID &&
            ((entry->tag == ACL_USER && uid_unmapped) || (entry->tag == ACL_GROUP && gid_unmapped)))
            return true;
    }
    return gid_unmapped && id_may_be_unmapped(&user->gids, object->node.gid);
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
    const enum mapping mapping = mapping_of_inode(object);
    /* A write would have to store ids that the mount cannot express. */
    if (wanted & W_OK)
        require_mapping(mapping, object, W_OK, EACCES, verdict);
    if (!overrides || may_be_unmapped(user, node) || mapping != MAPPED) {
        const struct grant grant = grant_for(user, object, wanted);
        const unsigned lacks = wanted & ~grant.rights;
        if (doubt == DOUBT_NONE)
            doubt = doubt_about_grant(user, object, wanted);
        if (doubt == DOUBT_NONE && mapping == PERHAPS_UNMAPPED &&
            ((lacks != 0 && overrides) || user->uid == node->uid || user_in_group(user, node->gid)))
            doubt = DOUBT_ID_MAP;
        if (doubt == DOUBT_NONE && lacks != 0 && overrides && mapping == MAPPED &&
            !is_surely_unmapped(user, node))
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
static bool is_foreign_in_sticky(const struct user *user, const struct node *directory,
                                 mode_t writers, const struct object *entry)
{
    return (directory->mode & S_ISVTX) && (directory->mode & writers) &&
           !is_owner(user->uid, entry) && !is_owner(directory->uid, entry);
}

void may_reach(const struct user *user, const struct walk *walk, size_t first,
               const struct protections *protections, struct verdict *verdict)
{
    for (size_t i = first; i < walk->step_count; i++) {
        const struct step *step = &walk->steps[i];
        if (step->kind == STEP_SEARCH) {
            may_access(user, &step->object, X_OK, verdict);
        } else if (step->last_component &&
                   is_foreign_in_sticky(user, &step[-1].object.node, S_IWOTH, &step->object)) {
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
    /*
     * The kernel tests for a read-only file system before permissions, and for a read-only bind
     * mount of a writable one after them.
     */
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

void may_connect(const struct user *user, const struct object *socket, struct verdict *verdict)
{
    const mode_t mode = socket->node.mode;
    if ((S_ISREG(mode) || S_ISDIR(mode)) && socket->mount.read_only &&
        !socket->mount.writable_elsewhere)
        verdict_refuse(verdict, socket, RULE_READONLY_MOUNT, W_OK, EROFS);
    may_change(socket, verdict);
    may_access(user, socket, W_OK, verdict);
    if (!S_ISSOCK(mode))
        verdict_refuse(verdict, socket, RULE_WRONG_TYPE, W_OK, ECONNREFUSED);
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
    if (!is_foreign_in_sticky(user, &directory->node, level == 1 ? S_IWOTH : S_IWOTH | S_IWGRP,
                              file))
        return;
    if (level > 0)
        verdict_refuse(verdict, file, RULE_PROTECTED_REGULAR, W_OK, EACCES);
    else if (protections->unknown)
        verdict_doubt(verdict, DOUBT_PROTECTIONS, file);
}

/* Unlike the other capabilities, CAP_FOWNER counts here even if the group is not mapped. */
static void may_act_as_owner(const struct user *user, const struct object *object,
                             struct verdict *verdict)
{
    const uid_t uid = object->node.uid;
    const bool capable = user_has_capability(user, CAP_FOWNER) &&
                         (user->scope == NULL || id_map_holds(&user->scope->uids, uid));
    const bool perhaps_unmapped = id_may_be_unmapped(&user->uids, uid);
    if (!is_owner(user->uid, object) && (!capable || (perhaps_unmapped && !user->uids.ambiguous)))
        verdict_block(verdict, (struct blocker){object, RULE_NOT_OWNER, 0, 0, EPERM,
                                                object->mount.kind != MOUNT_LOCAL});
    else if (perhaps_unmapped)
        verdict_doubt(verdict, DOUBT_UNMAPPED, object);
}

void may_chmod(const struct user *user, const struct object *object, struct verdict *verdict)
{
    if (object->mount.kind != MOUNT_LOCAL)
        verdict_doubt(verdict, DOUBT_FILE_SYSTEM, object);
    if (object->node.flags_unknown)
        verdict_doubt(verdict, DOUBT_FLAGS, object);
    if (object->mount.read_only)
        verdict_refuse(verdict, object, RULE_READONLY_MOUNT, 0, EROFS);
    if (object->node.immutable)
        verdict_refuse(verdict, object, RULE_IMMUTABLE, 0, EPERM);
    if (object->node.append_only)
        verdict_refuse(verdict, object, RULE_APPEND_ONLY, 0, EPERM);
    require_mapping(mapping_of_inode(object), object, 0, EOVERFLOW, verdict);
    may_act_as_owner(user, object, verdict);
}

/* `mapping` is that of the inode to be made or removed, and `named` is what to blame for it. */
static void may_change_names(const struct user *user, const struct object *directory,
                             enum mapping mapping, const struct object *named,
                             struct verdict *verdict)
{
    if (directory->mount.read_only)
        verdict_refuse(verdict, directory, RULE_READONLY_MOUNT, W_OK, EROFS);
    require_mapping(mapping, named, W_OK, EOVERFLOW, verdict);
    may_change(directory, verdict);
    may_access(user, directory, W_OK | X_OK, verdict);
}

static void may_remove_names(const struct object *directory, struct verdict *verdict)
{
    if (directory->node.append_only)
        verdict_refuse(verdict, directory, RULE_APPEND_ONLY, W_OK, EPERM);
}

void may_create(const struct user *user, const struct object *directory, struct verdict *verdict)
{
    may_change_names(user, directory,
                     mapping_on(directory, user->uid, user->gid, mapping_of_stored), directory,
                     verdict);
}

void may_create_and_delete(const struct user *user, const struct object *directory,
                           struct verdict *verdict)
{
    may_create(user, directory, verdict);
    may_remove_names(directory, verdict);
}

static void may_pass_sticky(const struct user *user, const struct object *directory,
                            const struct object *entry, struct verdict *verdict)
{
    if (capable_over(user, &entry->node, CAP_FOWNER))
        return;
    const bool owns = is_owner(user->uid, entry) || is_owner(user->uid, directory);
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
    may_change_names(user, directory, mapping_of_inode(entry), entry, verdict);
    may_remove_names(directory, verdict);
    if (directory->node.mode & S_ISVTX)
        may_pass_sticky(user, directory, entry, verdict);
    may_change(entry, verdict);
    if (entry->node.append_only)
        verdict_refuse(verdict, entry, RULE_APPEND_ONLY, W_OK, EPERM);
    if (node_crosses_mount(&directory->node, &entry->node))
        verdict_refuse(verdict, entry, RULE_MOUNTPOINT, W_OK, EBUSY);
}
