#include "check/fix/solve.h"

#include "check/rule/rules.h"

#include <linux/capability.h>
#include <string.h>

enum {
    MAX_PASSES = 4 /* constraints that still undo each other after these always will */
};

/* One attempt, with one owner. */
struct draft {
    struct object object;
    const struct protections *protections;
    mode_t required, forbidden;
    bool changed, impossible;
};

void object_set_mode(struct object *object, mode_t mode)
{
    object->node.mode = (object->node.mode & S_IFMT) | (mode & ALLPERMS);
    acl_set_mode(&object->acl, mode);
}

static void change_mode(struct draft *draft, mode_t added, mode_t removed)
{
    const mode_t mode = (draft->object.node.mode | added) & ~removed;
    draft->changed |= mode != draft->object.node.mode;
    object_set_mode(&draft->object, mode);
}

static void cut_entry(struct draft *draft, const struct acl_entry *entry, unsigned rights)
{
    struct acl *acl = &draft->object.acl;
    draft->changed |= entry->rights & rights;
    acl->entries[entry - acl->entries].rights &= (uint16_t)~rights;
}

static bool is_named(const struct acl_entry *entry)
{
    return entry->tag == ACL_USER || entry->tag == ACL_GROUP;
}

bool is_under_mask(const struct acl_entry *entry)
{
    return is_named(entry) || entry->tag == ACL_GROUP_OBJ;
}

/* Keeps the kernel's order, and replaces an entry for the same. */
static void put_entry(struct acl *acl, uint16_t tag, uint32_t id, unsigned rights)
{
    size_t at = 0;
    while (at < acl->count && (acl->entries[at].tag < tag ||
                               (acl->entries[at].tag == tag && acl->entries[at].id < id)))
        at++;
    if (at == acl->count || acl->entries[at].tag != tag || acl->entries[at].id != id) {
        acl->entries = resize(acl->entries, ++acl->count, sizeof *acl->entries);
        memmove(&acl->entries[at + 1], &acl->entries[at],
                (acl->count - 1 - at) * sizeof *acl->entries);
    }
    acl->entries[at] = (struct acl_entry){tag, (uint16_t)(rights & S_IRWXO), id};
}

/* The mask shows as the group's bits, and the kernel reads those for other purposes too. */
static bool mask_has_side_effects(const struct protections *protections, mode_t mode,
                                  unsigned added)
{
    if (S_ISDIR(mode))
        return (added & W_OK) && (mode & S_ISVTX) && !(mode & S_IWOTH) &&
               (protections->regular > 1 || protections->fifos > 1);
    return (added & X_OK) && (mode & S_ISGID);
}

/*
 * Gives a user an ACL entry. The mask must grow to let it through, so entries that the old mask
 * held back are cut to what they grant.
 */
static void give_entry(struct draft *draft, uid_t uid, unsigned rights)
{
    struct object *object = &draft->object;
    struct acl *acl = &object->acl;
    const mode_t mode = object->node.mode;
    const unsigned mask = (mode >> 3) & S_IRWXO;
    const unsigned added = rights & ~mask;
    draft->changed = true;
    draft->impossible |= uid == ANY_ID || acl->unreadable || acl->unsupported ||
                         !mount_maps(object, uid, NO_GID) ||
                         mask_has_side_effects(draft->protections, mode, added);

    /* Under a zero mask the ACL is off, and those whom it names have the rights of others. */
    const bool names_would_lose = mask == 0 && (mode & S_IRWXO);
    size_t kept = 0;
    for (size_t i = 0; i < acl->count; i++) {
        struct acl_entry entry = acl->entries[i];
        if (is_under_mask(&entry) && (entry.rights & added))
            entry.rights &= (uint16_t)mask;
        if (!is_named(&entry) || !names_would_lose)
            acl->entries[kept++] = entry;
    }
    acl->count = kept;
    if (kept == 0) {
        put_entry(acl, ACL_USER_OBJ, NO_UID, mode >> 6);
        put_entry(acl, ACL_GROUP_OBJ, NO_UID, mask);
        put_entry(acl, ACL_OTHER, NO_UID, mode);
    }
    put_entry(acl, ACL_MASK, NO_UID, mask);
    put_entry(acl, ACL_USER, uid, rights);
    change_mode(draft, rights << 3, 0);
}

static bool has_rights(const struct user *user, const struct object *object, unsigned rights)
{
    AUTO(verdict_release) struct verdict verdict = {0};
    may_access(user, object, rights, &verdict);
    return verdict.blocker_count == 0;
}

/* An entry replaces whatever applied to the user before, so it includes that. */
static void grant(struct draft *draft, const struct user *user, unsigned rights)
{
    if (has_rights(user, &draft->object, rights))
        return;
    if (user->uid == draft->object.node.uid)
        change_mode(draft, rights << 6, 0);
    else
        give_entry(draft, user->uid, rights | rights_granted(user, &draft->object));
    draft->impossible |= !has_rights(user, &draft->object, rights);
}

/*
 * Removes the right from each class or ACL entry that gives it. Where a constraint requires the
 * mode bit, the user gets an ACL entry without the right instead.
 */
static void deny(struct draft *draft, const struct user *user, unsigned right)
{
    const struct object *object = &draft->object;
    draft->impossible |=
        user->uid == object->node.uid || (right == 0 && user_has_capability(user, CAP_FOWNER));
    while (!draft->impossible && right != 0 && has_rights(user, object, right)) {
        const struct grant giver = grant_for(user, object, right);
        const mode_t bit = giver.rule == RULE_MODE_GROUP ? right << 3 : right;
        if (!(giver.rights & right)) {
            draft->impossible = true; /* it comes from a capability */
        } else if (giver.entry != NULL) {
            cut_entry(draft, giver.entry, right);
        } else if (!(draft->required & bit)) {
            change_mode(draft, 0, bit);
        } else {
            give_entry(draft, user->uid, rights_granted(user, object) & ~right);
            draft->impossible |= has_rights(user, object, right);
        }
    }
}

static void shut_out_writers(struct draft *draft, const struct owners *trusted)
{
    const struct acl *acl = &draft->object.acl;
    change_mode(draft, 0, acl->count == 0 ? S_IWGRP | S_IWOTH : S_IWOTH);
    for (size_t i = 0; (draft->object.node.mode & S_IWGRP) && i < acl->count; i++) {
        const struct acl_entry *entry = &acl->entries[i];
        if (entry->tag == ACL_GROUP || entry->tag == ACL_GROUP_OBJ ||
            (entry->tag == ACL_USER && !owners_match(trusted, entry->id, NO_GID)))
            cut_entry(draft, entry, W_OK);
    }
}

static void meet(struct draft *draft, const struct constraint *constraint)
{
    const struct node *node = &draft->object.node;
    switch (constraint->kind) {
    case CONSTRAINT_OWNER:
        draft->impossible |= !owners_match(&constraint->owners, node->uid, node->gid);
        break;
    case CONSTRAINT_KNOWN_OWNER:
        draft->impossible |= !user_cache_has_uid(constraint->user_cache, node->uid) ||
                             !user_cache_has_gid(constraint->user_cache, node->gid);
        break;
    case CONSTRAINT_MODE:
        change_mode(draft, constraint->required, constraint->forbidden);
        break;
    case CONSTRAINT_NO_WRITERS:
        shut_out_writers(draft, &constraint->owners);
        break;
    case CONSTRAINT_DENY:
        deny(draft, &constraint->user, constraint->rights);
        break;
    case CONSTRAINT_GRANT:
        grant(draft, &constraint->user, constraint->rights);
        break;
    case CONSTRAINT_NO_CAPABILITIES:
        draft->object.loses_capabilities = true;
        break;
    case CONSTRAINT_STICKY:
        if (mode_wants_sticky(node->mode) && (draft->forbidden & S_ISVTX))
            change_mode(draft, 0, S_IWOTH);
        else if (mode_wants_sticky(node->mode))
            change_mode(draft, S_ISVTX, 0);
        break;
    }
}

/* A constraint is met if meeting it changes nothing. */
static bool meet_all(struct draft *draft, const struct constraints *constraints)
{
    for (size_t i = 0; i < constraints->count; i++) {
        draft->required |= constraints->items[i].required;
        draft->forbidden |= constraints->items[i].forbidden;
    }
    draft->changed = true;
    for (unsigned pass = 0; pass < MAX_PASSES && draft->changed && !draft->impossible; pass++) {
        draft->changed = false;
        for (enum constraint_kind kind = CONSTRAINT_OWNER; kind <= CONSTRAINT_NO_CAPABILITIES;
             kind++)
            for (size_t i = 0; i < constraints->count && !draft->impossible; i++)
                if (constraints->items[i].kind == kind)
                    meet(draft, &constraints->items[i]);
    }
    return !draft->changed && !draft->impossible;
}

/* setfacl writes every entry back, which it cannot do with an unmapped id. */
static bool can_be_written(const struct acl *before, const struct acl *after)
{
    bool has_unmapped = false;
    bool differs = before->count != after->count;
    for (size_t i = 0; i < before->count; i++) {
        const struct acl_entry *entry = &before->entries[i];
        has_unmapped |= is_named(entry) && entry->id == NO_UID;
        differs = differs ||
                  (is_under_mask(entry) && memcmp(entry, &after->entries[i], sizeof *entry) != 0);
    }
    return !has_unmapped || !differs;
}

/* Whether a program would come to run as a user or group that no --owner has named for it. */
static bool gains_unasserted_setid(const struct node *before, const struct node *after,
                                   const struct constraints *constraints)
{
    bool user = (after->mode & S_ISUID) && after->uid != before->uid;
    bool group = (after->mode & S_ISGID) && after->gid != before->gid;
    for (size_t i = 0; i < constraints->count; i++) {
        const struct constraint *constraint = &constraints->items[i];
        for (size_t j = 0; constraint->asserted && j < constraint->owners.count; j++) {
            user &= constraint->owners.items[j].uid != after->uid;
            group &= constraint->owners.items[j].gid != after->gid;
        }
    }
    return !S_ISDIR(after->mode) && (user || group);
}

/* A zero mask turns the ACL off, and those whom it held back then have the rights of others. */
static bool lifts_acl(const struct object *before, const struct node *after)
{
    const unsigned mask = (before->node.mode >> 3) & S_IRWXO;
    if (mask == 0 || (after->mode & S_IRWXG))
        return false;
    for (size_t i = 0; i < before->acl.count; i++) {
        const struct acl_entry *entry = &before->acl.entries[i];
        if (is_named(entry) && (after->mode & S_IRWXO & ~(entry->rights & mask)))
            return true;
    }
    return false;
}

static bool solve_with_owner(const struct object *object, struct owner owner,
                             const struct constraints *constraints,
                             const struct protections *protections, struct object *solution)
{
    struct draft draft = {.object = object_copy(object), .protections = protections};
    struct node *node = &draft.object.node;
    if (owner.uid != node->uid || owner.gid != node->gid) {
        draft.impossible = !mount_maps(object, owner.uid, owner.gid);
        node->uid = owner.uid;
        node->gid = owner.gid;
        /* As chown(2) does: a program must not come to run as somebody else unasked. */
        if (!S_ISDIR(node->mode))
            change_mode(&draft, 0, S_ISUID | S_ISGID);
    }
    if (meet_all(&draft, constraints) && can_be_written(&object->acl, &draft.object.acl) &&
        !gains_unasserted_setid(&object->node, node, constraints) && !lifts_acl(object, node)) {
        *solution = draft.object;
        return true;
    }
    object_release(&draft.object);
    return false;
}

/* The present owner first. NO_UID or NO_GID in one means that it offers nothing of that kind. */
static struct owners possible_owners(const struct node *node, const struct constraints *constraints)
{
    struct owners owners = {0};
    struct owner last_resort = {NO_UID, NO_GID};
    owners_add(&owners, (struct owner){node->uid, node->gid});
    for (size_t i = 0; i < constraints->count; i++) {
        const struct constraint *constraint = &constraints->items[i];
        for (size_t j = 0; constraint->kind == CONSTRAINT_OWNER && j < constraint->owners.count;
             j++)
            owners_add(&owners, constraint->owners.items[j]);
        if (constraint->kind == CONSTRAINT_KNOWN_OWNER)
            last_resort = (struct owner){0, 0};
        else if (constraint->kind == CONSTRAINT_DENY && constraint->user.uid == node->uid)
            last_resort.uid = 0;
    }
    owners_add(&owners, last_resort);
    return owners;
}

bool solve_inode(const struct object *object, const struct constraints *constraints,
                 const struct protections *protections, struct object *solution)
{
    AUTO(owners_release) struct owners owners = possible_owners(&object->node, constraints);
    for (size_t user = 0; user < owners.count; user++) {
        for (size_t group = 0; group < owners.count; group++) {
            const struct owner owner = {owners.items[user].uid, owners.items[group].gid};
            if (owner.uid != NO_UID && owner.gid != NO_GID &&
                solve_with_owner(object, owner, constraints, protections, solution))
                return true;
        }
    }
    return false;
}
