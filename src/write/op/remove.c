/*
 * Removing a name. If that may have to be taken back, the file is renamed aside until the commit,
 * so it comes back as the same inode on any file system.
 */
#include "base/signals.h"
#include "write/lock.h"
#include "write/names.h"
#include "write/op/old_file.h"
#include "write/op/op.h"
#include "write/permission.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

struct removal {
    const struct directory *directory; /* the target may lose its own in a rollback */
    struct temp_name name;
    struct stamp old;
    bool is_aside;
};

static bool prepare(struct update *update)
{
    const struct location *at = &update->target.at;
    struct removal removal = {at->directory, .name = old_name_for(at)};
    (void)!stamp_take(&removal.old, location_node(at), &at->can, -1); /* which reads nothing */
    update->plan.work = copy_bytes(&removal, sizeof removal);
    return true;
}

static bool describe(struct update *update, struct record_member *member,
                     const struct undo_copy **copy)
{
    const struct removal *removal = update->plan.work;
    *copy = NULL;
    member->kind = MEMBER_REMOVED;
    member->old = removal->old;
    member->kept_name = removal->name.text;
    return true;
}

static bool confirm(struct update *update)
{
    if (!update_confirm_plan(update) || !names_confirm_listed(update))
        return false;
    /* A server keeps a file that we have open, under another name. */
    if (update->target.at.can.remote)
        location_close(&update->target.at);
    return true;
}

static int move_aside(struct update *update, const char *name)
{
    const struct location *at = &update->target.at;
    lock_keep_name(&update->target);
    return update->verified
               ? kept_enclose(&update->target.context->syncer, at->directory, at->walk.name, name,
                              true)
               : RETRY(renameat(at->directory->fd, at->walk.name, at->directory->fd, name));
}

/* A rename may give a file another number: on overlayfs, FUSE and FAT. */
static bool is_as_confirmed(const struct node *moved, const struct node *confirmed)
{
    return node_same(moved, confirmed) ||
           (moved->mode == confirmed->mode && moved->size == confirmed->size &&
            node_same_time(moved->modified, confirmed->modified));
}

static bool apply(struct update *update)
{
    struct target *target = &update->target;
    const struct location *at = &target->at;
    struct removal *removal = update->plan.work;
    const int result = update->recorded ? move_aside(update, removal->name.text)
                                        : RETRY(unlinkat(at->directory->fd, at->walk.name, 0));
    const int errnum = errno;

    /* A call that has failed may have moved it all the same. */
    AUTO(kept_release) struct kept kept = KEPT_INIT;
    const int found =
        update->recorded ? kept_find_own(&kept, at->directory, removal->name.text, update->verified)
                         : false;
    removal->is_aside = found != 0 || (update->recorded && result == 0);
    update->report.touched = result == 0 || removal->is_aside;
    sync_directory_later(&target->context->syncer, at->directory, at->fd);
    if (removal->is_aside)
        lock_follow(target, -1);

    if (result == 0 && found < 0)
        return fail_system(&target->error, ERROR_IO, "cannot examine it");
    if (result == 0)
        return !update->recorded || (found && is_as_confirmed(&kept.node, target_node(target))) ||
               target_moved(target, "another file took the name at the last moment");
    errno = errnum;
    if (errno == ENOENT || errno == ESTALE)
        return target_moved(target, "it has been removed");
    return errno_is_refusal(errno) ? fail_denied(target, target->path, OPERATION_ENTRY)
                                   : fail_system(&target->error, ERROR_IO, "cannot remove it");
}

/* A file that has taken the name since may be the only copy of what it holds. */
static int move_back(const struct update *update, const struct removal *removal)
{
    AUTO(kept_release) struct kept kept = KEPT_INIT;
    const int found =
        kept_find_own(&kept, removal->directory, removal->name.text, update->verified);
    return found > 0 ? kept_move_back(&kept, update->target.at.walk.name, false) : -1;
}

static bool rollback(struct update *update)
{
    struct removal *removal = update->plan.work;
    if (!removal->is_aside)
        return true;
    removal->is_aside = !old_finish_rollback(update, move_back(update, removal));
    return !removal->is_aside || old_advise(update, removal->name.text);
}

/* An old file that stays keeps its marker, or the next run could not tell that it is litter. */
static void remove_old_file(struct update *update)
{
    struct removal *removal = update->plan.work;
    bool *keeps = &update->recovery.keeps_evidence;
    if (removal->is_aside && !*keeps) {
        location_close(&update->target.at);
        *keeps = kept_remove(removal->directory, removal->name.text) < 0;
        removal->is_aside = false;
    }
}

static void finish(struct update *update)
{
    remove_old_file(update);
    /* A lock file would keep the directory from going. Other runs still wait for the record. */
    if (update->state == UPDATE_COMMITTED)
        lock_release(&update->target);
    free(TAKE(update->plan.work));
}

/* From here on, the run has died, and another is recovering. */

/* The run may have died before it could put back a file that took the name at the last moment. */
static bool is_another_file(const struct member *member, const struct node *kept)
{
    const struct record_member *entry = member->entry;
    const struct directory *directory = member->at->directory;
    return binding_holds(entry->directory.binding, &directory->node, &directory->can) &&
           !stamp_is_inode(&entry->old, kept) && stamp_matches(&entry->old, kept, -1) == 0;
}

static int classify(struct incident *incident, struct member *member)
{
    AUTO(kept_release) struct kept kept = KEPT_INIT;
    const int found = old_find(incident, member, &kept);
    if (found < 0)
        return -1;
    const bool is_kept = found && !old_may_be_planted(member, &kept);
    member->state->condition = member->at->walk.end != WALK_FOUND ? CONDITION_NEW
                               : is_kept                          ? CONDITION_EDITED
                                                                  : CONDITION_OLD;
    if (is_kept && member->state->condition == CONDITION_NEW && incident->situation.pending &&
        is_another_file(member, &kept.node))
        member->state->condition = CONDITION_TORN; /* so the whole write goes back */
    member->state->can_restore = is_kept;
    if (!is_kept)
        member->obstacle = copy_string("is gone, with its old version");
    return 0;
}

const struct op op_remove = {
    .prepare = prepare,
    .describe = describe,
    .confirm = confirm,
    .apply = apply,
    .rollback = rollback,
    .cleanup = remove_old_file,
    .finish = finish,
    .phase = PHASE_REMOVE,
    .recovery = {classify, old_keep_name, old_restore, old_save_edit, old_save, NULL},
};
