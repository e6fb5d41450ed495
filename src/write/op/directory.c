/*
 * Making an empty directory, and removing one.
 *
 * A directory that goes holds the old files of its members until the commit, so it is removed only
 * after that, and only if it is empty. Meanwhile a token beside it says that the write has been
 * applied, which lets a later run finish the removal.
 */
#include "base/fd.h"
#include "base/signals.h"
#include "write/examine.h"
#include "write/lock.h"
#include "write/names.h"
#include "write/op/old_file.h"
#include "write/op/op.h"
#include "write/parents.h"
#include "write/warnings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#define NOT_EMPTY "the directory %s stays, since it holds a new file, or a run's working files"

struct work {
    struct parents made;
    bool has_token;
};

static bool prepare(struct update *update)
{
    update->plan.work = copy_bytes(&(struct work){0}, sizeof(struct work));
    return true;
}

static bool describe(struct update *update, struct record_member *member,
                     const struct undo_copy **copy)
{
    *copy = NULL;
    member->kind =
        request_removes(update->target.request) ? MEMBER_DIRECTORY_REMOVED : MEMBER_DIRECTORY_MADE;
    return true;
}

static bool confirm(struct update *update)
{
    return target_confirm(&update->target, SAME_INODE) &&
           (!request_removes(update->target.request) || names_confirm_listed(update));
}

/* `directory` is NULL unless the run has it open. */
static int remove_directory(struct journal *journal, struct location *at,
                            struct directory *directory)
{
    location_close(at);
    if (RETRY(unlinkat(at->directory->fd, at->walk.name, AT_REMOVEDIR)) < 0 && errno != ENOENT)
        return -1;
    if (directory != NULL)
        directory->removed = true;
    sync_directory_later(journal->syncer, at->directory, -1);
    return 0;
}

static int remove_found(struct journal *journal, struct location *at)
{
    return remove_directory(journal, at, directory_find(journal->directories, location_node(at)));
}

static bool is_not_empty(void)
{
    return errno == ENOTEMPTY || errno == EEXIST;
}

static bool make(struct update *update)
{
    struct parents *made = &((struct work *)update->plan.work)->made;
    const bool succeeded = parents_make_next(made, &update->target,
                                             update->input.origin.mode & (ACCESSPERMS | S_ISVTX));
    update->report.touched = made->count > 0;
    if (!succeeded || made->count == 0)
        return succeeded && target_moved(&update->target, "the name was taken at the last moment");
    const struct node *node = &made->made[0].directory->node;
    update->plan.identity =
        (struct identity){.mode = node->mode & ALLPERMS, .uid = node->uid, .gid = node->gid};
    return true;
}

static bool unmake(struct update *update)
{
    struct target *target = &update->target;
    const struct parents *made = &((struct work *)update->plan.work)->made;
    if (made->count == 0 ||
        remove_directory(&target->context->journal, &target->at, made->made[0].directory) == 0)
        return true;
    if (!is_not_empty()) {
        update->report.obstruction = copy_string(strerror(errno));
        return false;
    }
    add_warning(target, WARNING_DIRECTORY_STAYS, NOT_EMPTY, target->path);
    return true;
}

static int remove_token(struct journal *journal, const struct location *at)
{
    sync_directory_later(journal->syncer, at->directory, -1);
    return RETRY(unlinkat(at->directory->fd, temp_name(at->walk.name, ROLE_NEW).text, 0)) < 0 &&
                   errno != ENOENT
               ? -1
               : 0;
}

static bool place_token(struct update *update)
{
    struct target *target = &update->target;
    const struct location *at = &target->at;
    AUTO_CLOSE int fd = fd_open(at->directory->fd, temp_name(at->walk.name, ROLE_NEW).text,
                                O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
    update->report.touched = ((struct work *)update->plan.work)->has_token = fd >= 0;
    if (fd < 0)
        return fail_system(&target->error, ERROR_IO, "cannot prepare its removal");
    sync_directory_later(&target->context->syncer, at->directory, fd);
    return true;
}

static bool take_token_back(struct update *update)
{
    if (!((struct work *)update->plan.work)->has_token ||
        remove_token(&update->target.context->journal, &update->target.at) == 0)
        return true;
    update->report.obstruction = copy_string(strerror(errno));
    return false;
}

static void finish(struct update *update)
{
    struct target *target = &update->target;
    struct journal *journal = &target->context->journal;
    AUTO_FREE struct work *work = TAKE(update->plan.work);
    parents_release(&work->made, false);
    if (!work->has_token || update->state != UPDATE_COMMITTED)
        return;

    errno = ENOTEMPTY;
    if (update->recovery.keeps_evidence || remove_found(journal, &target->at) < 0) {
        if (update->recovery.keeps_evidence || !is_not_empty()) {
            error_set_errno(&update->report.late_error, ERROR_SYNC_FAILED,
                            "the next run is left to remove it");
            update->recovery.keeps_evidence = true;
            return;
        }
        add_warning(target, WARNING_DIRECTORY_STAYS, NOT_EMPTY, target->path);
        update->report.action = ACTION_UNCHANGED;
    }
    (void)!remove_token(journal, &target->at); /* or it is litter */
    lock_release(target);                      /* its lock file may lie in another that goes */
}

/* From here on, the run has died, and another is recovering. */

static bool is_directory(const struct location *at)
{
    return at->walk.end == WALK_FOUND && S_ISDIR(location_node(at)->mode);
}

static int classify_made(struct incident *incident, struct member *member)
{
    (void)incident;
    member->state->can_restore = is_directory(member->at);
    member->state->condition = member->at->walk.end != WALK_FOUND ? CONDITION_OLD
                               : is_directory(member->at)         ? CONDITION_NEW
                                                                  : CONDITION_EDITED;
    if (!member->state->can_restore)
        member->obstacle = copy_string("is no longer a directory");
    return 0;
}

static int remove_if_empty(struct incident *incident, struct member *member)
{
    if (!is_directory(member->at) || remove_found(incident->journal, member->at) == 0)
        return 0;
    if (!is_not_empty())
        return -1;
    incident_note(incident, NOT_EMPTY, member->path);
    return 0;
}

static int classify_removed(struct incident *incident, struct member *member)
{
    (void)incident;
    const struct location *at = member->at;
    struct node token;
    const bool has_token =
        node_at(at->directory->fd, temp_name(at->walk.name, ROLE_NEW).text, &token) == 0;
    if (!has_token && errno != ENOENT)
        return -1;
    const bool is_applied =
        has_token && (token.uid == member->author || !(at->directory->node.mode & S_ISVTX));
    member->state->condition =
        is_applied || at->walk.end != WALK_FOUND ? CONDITION_NEW : CONDITION_OLD;
    member->state->can_restore = at->walk.end == WALK_FOUND;
    if (!member->state->can_restore)
        member->obstacle = copy_string("is gone");
    return 0;
}

static int undo_removal(struct incident *incident, struct member *member)
{
    return remove_token(incident->journal, member->at);
}

const struct op op_make_directory = {
    .prepare = prepare,
    .describe = describe,
    .confirm = confirm,
    .apply = make,
    .rollback = unmake,
    .finish = finish,
    .phase = PHASE_CREATE,
    .recovery = {classify_made, old_keep_name, remove_if_empty, old_save_edit, old_save, NULL},
};

const struct op op_remove_directory = {
    .prepare = prepare,
    .describe = describe,
    .confirm = confirm,
    .apply = place_token,
    .rollback = take_token_back,
    .finish = finish,
    .phase = PHASE_REMOVE,
    .recovery = {classify_removed, old_keep_name, undo_removal, old_save_edit, old_save,
                 remove_if_empty},
};
