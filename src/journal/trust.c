#include "journal/trust.h"

#include "access/rules.h"

bool trusts_owner(const struct user *caller, const struct location *at, uid_t uid)
{
    return uid == caller->uid || uid == 0 ||
           (at->walk.end == WALK_FOUND && uid == location_node(at)->uid &&
            !id_may_be_unmapped(&caller->uids, uid));
}

bool is_ours_alone(const struct user *caller, const struct node *node)
{
    return (node->uid == caller->uid || node->uid == 0) && !(node->mode & (S_IWGRP | S_IWOTH));
}

/* The target then has the same, so a file with these rights tells nobody anything new. */
mode_t imposed_rights(const struct location *at)
{
    if (!may_impose_identity(&at->directory->can))
        return 0;
    return (at->walk.end == WALK_FOUND ? location_node(at)->mode : ACCESSPERMS) &
           (S_IRWXG | S_IRWXO);
}

bool is_fellow_writer(const struct user *caller, struct location *at, const struct node *file)
{
    /* Having the group proves membership where no database lists it, unless it is a gift to all. */
    struct object target = at->walk.target;
    const mode_t gift = S_ISGID | S_IWOTH;
    if (file->gid == target.node.gid && (target.node.mode & S_IWGRP) &&
        (at->directory->node.mode & gift) != gift)
        return true;

    AUTO(acl_release) struct acl acl = acl_read(location_handle(at), ACL_ACCESS_ATTRIBUTE);
    target.acl = acl;
    AUTO(user_release)
    struct user owner = user_of_id(&(struct user){.accounts = caller->accounts}, file->uid, NO_GID);
    AUTO(verdict_release) struct verdict verdict = {0};
    may_access(&owner, &target, W_OK, &verdict);
    return verdict.blocker_count == 0;
}
