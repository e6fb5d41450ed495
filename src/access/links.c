#include "access/links.h"

/* Whether the link of this step belongs to neither the writer nor root. */
static bool is_foreign_link(const struct user *writer, const struct step *step)
{
    if (step->kind != STEP_FOLLOW)
        return false;
    /*
     * In a container, a link of the host's root has an unmapped owner. Trust such a link if only
     * the directory's owner can write the directory.
     */
    const uid_t owner = step->object.node.uid;
    if (id_may_be_unmapped(&writer->uids, owner))
        return step[-1].object.node.mode & (S_IWGRP | S_IWOTH);
    return owner != 0 && owner != writer->uid;
}

bool links_need_acls(const struct user *writer, const struct walk *walk)
{
    for (size_t i = 0; i < walk->step_count; i++)
        if (is_foreign_link(writer, &walk->steps[i]))
            return true;
    return false;
}

static bool is_foreign_in_sticky(const struct user *writer, const struct step *step)
{
    const struct node *directory = &step[-1].object.node;
    const uid_t owner = step->object.node.uid;
    const bool known = !id_may_be_unmapped(&writer->uids, owner);
    return (directory->mode & S_ISVTX) && (directory->mode & S_IWOTH) &&
           !(known && (owner == writer->uid || owner == directory->uid));
}

static bool owner_could_write(const struct user *writer, const struct walk *walk, size_t link,
                              bool replaces_entry)
{
    const uid_t uid = walk->steps[link].object.node.uid;
    const bool known = !id_may_be_unmapped(&writer->uids, uid);
    if (known && walk->end == WALK_FOUND && walk->target.node.uid == uid)
        return true;

    /* All unmapped uids read the same, so such an owner gets only the rights of others. */
    AUTO(user_release) struct user owner = {.uid = NO_UID, .gid = NO_GID};
    if (known)
        owner = user_of_id(writer, uid, NO_GID);
    AUTO(verdict_release) struct verdict verdict = {0};
    may_reach(&owner, walk, link + 1, &(struct protections){0}, &verdict);
    if (walk->end != WALK_FOUND)
        may_access(&owner, walk_directory(walk), W_OK | X_OK, &verdict);
    else if (replaces_entry)
        may_delete(&owner, walk_directory(walk), &walk->target, &verdict);
    else
        may_access(&owner, &walk->target, W_OK, &verdict);
    return verdict.blocker_count == 0;
}

const struct object *links_find_unsafe(const struct user *writer, const struct walk *walk,
                                       bool replaces_entry, const char **reason)
{
    for (size_t i = 0; i < walk->step_count; i++) {
        const struct step *step = &walk->steps[i];
        if (step->kind == STEP_FOLLOW && is_foreign_in_sticky(writer, step)) {
            *reason = "it is someone else's, in a sticky directory that anyone can write";
            return &step->object;
        }
        if (is_foreign_link(writer, step) && !owner_could_write(writer, walk, i, replaces_entry)) {
            *reason = "its owner could not write the file that it leads to";
            return &step->object;
        }
    }
    return NULL;
}
