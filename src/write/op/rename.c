/*
 * Creating and replacing by rename: readers see the old file or the new one, and so does the disk.
 * If the write may have to be taken back, the old file is kept under a temporary name meanwhile.
 */
#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "journal/kept.h"
#include "write/backup.h"
#include "write/lock.h"
#include "write/op/new_file.h"
#include "write/op/old_file.h"
#include "write/op/op.h"
#include "write/permission.h"
#include "write/warnings.h"

#include <stdlib.h>
#include <string.h>

enum keeping {
    KEPT_BY_LINK,
    KEPT_ENCLOSED,    /* by a link in a directory of its own: see journal/kept.h */
    KEPT_BY_EXCHANGE, /* until it is applied, the new file has the name */
    KEPT_BY_COPY,
};

struct kept_file {
    enum keeping how;
    struct tempfile file;
    const struct directory *directory; /* the target may lose its own in a rollback */
    char *name;
    struct stamp old;
};

static bool prepare_creation(struct update *update)
{
    return new_file_seal(update, update->plan.work);
}

/* Tries the exchange on a file of our own, which leaves the new file under that one's name. */
static bool keep_by_exchange(struct new_file *made, struct temp_name name)
{
    struct tempfile *kept = &made->kept->file;
    struct tempfile *file = made->file;
    if (tempfile_create(kept, file->directory, name, TEMP_NAME_AT_ONCE, S_IRUSR | S_IWUSR) < 0)
        return false;
    const bool works = tempfile_exchange(file, kept->name) == 0;
    if (works) {
        char *vacated = file->name;
        file->name = kept->name;
        kept->name = vacated;
    }
    tempfile_discard(kept);
    return works;
}

/* A hard link is refused on some file systems, and to those who may not write the file. */
static int link_or_copy_old(struct update *update, struct new_file *made)
{
    struct target *target = &update->target;
    struct location *at = &target->at;
    struct kept_file *kept = made->kept;
    const struct temp_name name = temp_name_of(kept->name);
    const bool encloses = update->verified && !at->directory->node.append_only;
    if ((encloses ? kept_enclose(&target->context->syncer, at->directory, at->walk.name, name.text,
                                 false)
                  : tempfile_alias(&kept->file, at->directory, name, at->walk.name)) == 0) {
        target->links_may_differ = true;
        kept->how = encloses ? KEPT_ENCLOSED : KEPT_BY_LINK;
        return 0;
    }
    if (!errno_is_refusal(errno) && errno != EOPNOTSUPP && errno != ENOSYS && errno != EXDEV &&
        errno != EMLINK)
        return -1;
    const int errnum = errno;
    kept->how = keep_by_exchange(made, name) ? KEPT_BY_EXCHANGE : KEPT_BY_COPY;
    if (kept->how == KEPT_BY_EXCHANGE)
        return 0;
    errno = errnum;
    return at->readable ? backup_copy_old_file(update, name, &kept->file) : -1;
}

static bool fail_keeping(struct target *target)
{
    return errno == ENOENT
               ? target_moved(target, "it has been removed")
               : fail_system(&target->error, ERROR_IO, "cannot keep the old file for a rollback");
}

static bool prepare_replacement(struct update *update)
{
    const struct location *at = &update->target.at;
    struct new_file *made = update->plan.work;
    if (!update->recorded)
        return new_file_seal(update, made);

    const struct kept_file nothing = {.file = TEMPFILE_INIT,
                                      .directory = at->directory,
                                      .name = copy_string(old_name_for(at).text)};
    struct kept_file *kept = made->kept = copy_bytes(&nothing, sizeof nothing);
    if (!update_confirm_plan(update))
        return false;

    if (stamp_take(&kept->old, location_node(at), &at->can, at->readable ? at->fd : -1) < 0)
        return fail_keeping(&update->target);
    AUTO_FREE char *text =
        S_ISLNK(kept->old.mode) ? link_read(at->directory->fd, at->walk.name) : NULL;
    if (text != NULL)
        kept->old = stamp_of_link(location_node(at), &at->can, text);
    return new_file_seal(update, made);
}

static bool keep_old(struct update *update)
{
    struct target *target = &update->target;
    struct new_file *made = update->plan.work;
    const struct kept_file *kept = made->kept;
    if (kept == NULL)
        return true;
    if (link_or_copy_old(update, made) < 0)
        return fail_keeping(target);
    sync_directory_later(&target->context->syncer, target->at.directory, made->file->hold);
    return kept->how == KEPT_ENCLOSED ||
           strcmp(kept->how == KEPT_BY_EXCHANGE ? made->file->name : kept->file.name, kept->name) ==
               0 ||
           target_moved(target, "another file has taken the name for our way back");
}

static bool confirm(struct update *update)
{
    const struct kept_file *kept = ((const struct new_file *)update->plan.work)->kept;
    if (!update_confirm_plan(update) ||
        (kept != NULL && !update_confirm_kept(update, update->target.at.directory, kept->name)))
        return false;
    /* Our own descriptor would turn the rename into two, or into a removal. */
    if (update->target.at.can.remote)
        location_close(&update->target.at);
    return true;
}

/* The name is empty, or may be, and the new file is all that is left. No sweep may take it. */
static bool rescue(struct update *update, struct tempfile *file, int errnum)
{
    struct target *target = &update->target;
    AUTO_FREE char *name = copy_string(temp_name_extend(file->name, "rescued").text);
    const bool renamed = tempfile_rename(file, name, false) == 0;
    file->named = false;
    update->report.touched = true;
    update->report.obstruction = copy_string("the file system may have removed it");
    error_set(&target->error, ERROR_IO, errnum, "cannot rename the new file into place: %s",
              strerror(errnum));
    error_hint(&target->error, "the new content is %s in %s", renamed ? name : file->name,
               target->at.directory->path);
    if (update->recorded)
        text_append(&target->error.hint, ", and --recover=force brings the old file back");
    return false;
}

static bool explain_refused_rename(struct update *update)
{
    struct target *target = &update->target;
    if (errno == EEXIST || errno == ENOENT || errno == EISDIR || errno == ESTALE)
        return target_moved(target, "the name or the new file was taken at the last moment");
    if (target->kind == TARGET_FILE && target->request->change == CHANGE_CONTENT &&
        (errno == EBUSY || errno == EXDEV || errno_is_refusal(errno))) {
        update->learnt.mountpoint = errno == EBUSY;
        update->learnt.directory = errno != EBUSY;
        update->plan_again = true;
    }
    return errno_is_refusal(errno)
               ? fail_denied(target, target->path, OPERATION_ENTRY)
               : fail_system(&target->error, ERROR_IO, "cannot rename the new file into place");
}

/* A server may fail half way, or do the rename and lose the reply. Returns whether it is done. */
static bool look_after_failure(struct update *update, struct tempfile *file)
{
    const struct target *target = &update->target;
    const struct location *at = &target->at;
    const int errnum = errno;
    struct node now;
    const bool found = node_at(at->directory->fd, at->walk.name, &now) == 0;
    const bool unknown = !found && errno != ENOENT;
    if (found && node_same(&now, &file->node) && at->can.remote) {
        file->named = false;
        return true;
    }
    if (!found && target->kind != TARGET_MISSING && (!unknown || at->can.remote) &&
        (tempfile_check_name(file) == 0 || file->named))
        return tempfile_rename(file, at->walk.name, true) == 0 || rescue(update, file, errnum);
    /* CIFS may have asked to delete the target, which is then there only until its last close.
     * The error does not tell: it is EACCES on one kernel and ENOENT on another. */
    if (target->kind == TARGET_FILE && rename_has_gap(&at->walk.target.mount))
        return rescue(update, file, errnum);
    errno = errnum;
    return explain_refused_rename(update);
}

static int put_in_place(const struct target *target, struct new_file *made)
{
    struct tempfile *file = made->file;
    const char *name = target->at.walk.name;
    if (made->kept == NULL || made->kept->how != KEPT_BY_EXCHANGE)
        return tempfile_rename(file, name, target->kind != TARGET_MISSING);
    if (tempfile_exchange(file, name) < 0)
        return -1;
    made->kept->file = (struct tempfile){file->directory, -1, -1, TAKE(file->name), .named = true};
    file->named = false;
    return 0;
}

static bool apply(struct update *update)
{
    struct target *target = &update->target;
    struct syncer *syncer = &target->context->syncer;
    struct new_file *made = update->plan.work;
    struct tempfile *file = made->file;

    /* The lock goes with the name. A file whose mode keeps us out keeps other writers out too. */
    const bool had_name = file->named;
    if (file->hold < 0 && !target->at.can.remote && tempfile_unpark(file, false) == 0)
        (void)!lock_try(file->hold, LOCK_WHOLE);
    else if (file->hold < 0 && !file->named)
        return target_moved(target, "the new file was taken at the last moment");
    else if (had_name && tempfile_check_name(file) < 0)
        return explain_refused_rename(update);
    if (update->recorded && target->request->change == CHANGE_LINK)
        lock_keep_name(target);
    if (put_in_place(target, made) < 0 && !look_after_failure(update, file))
        return false;

    update->report.touched = true;
    const int linked = had_name || syncer->off ? -1 : fd_duplicate(file->hold);
    if (linked >= 0)
        sync_file_later(
            syncer, (struct unsynced){linked, &update->report.late_error, ERROR_SYNC_FAILED, "it"});
    sync_directory_later(syncer, target->at.directory, file->hold);
    lock_follow(target, fd_take(&file->hold));
    return true;
}

static bool remove_created(struct update *update)
{
    struct target *target = &update->target;
    const struct location *at = &target->at;
    const struct new_file *made = update->plan.work;
    struct node now;
    if (!update->report.touched)
        return true;
    if (node_at(at->directory->fd, at->walk.name, &now) == 0 &&
        !node_same(&now, &made->file->node) && (at->fd >= 0 || !at->can.unstable_inodes)) {
        error_set(&target->error, ERROR_TARGET_UNLINKED, 0,
                  "the write was to be taken back, but another file has taken the name, and stays");
        return true;
    }
    const int result = RETRY(unlinkat(at->directory->fd, at->walk.name, 0));
    return old_finish_rollback(update, result < 0 && errno == ENOENT ? 0 : result);
}

static bool restore_old_file(struct update *update)
{
    struct target *target = &update->target;
    struct kept_file *kept = ((struct new_file *)update->plan.work)->kept;
    if (!update->report.touched || update->report.obstruction != NULL)
        return !update->report.touched;
    const struct attributes before = attributes_of(target_node(target));
    if (!old_finish_rollback(update,
                             kept->how == KEPT_ENCLOSED
                                 ? old_move_back(&target->at, kept->name, true)
                                 : tempfile_rename(&kept->file, target->at.walk.name, true)))
        return old_advise(update, kept->name);
    if (kept->how == KEPT_BY_COPY)
        warn_of_attributes(target, NULL, before, attributes_of(&kept->file.node));
    return true;
}

/* An old file that stays keeps its marker, or the next run could not tell that it is litter. */
static void remove_old_file(struct update *update)
{
    struct kept_file *kept = ((struct new_file *)update->plan.work)->kept;
    bool *keeps = &update->recovery.keeps_evidence;
    if (kept == NULL)
        return;
    kept->file.named &= !*keeps;
    *keeps |= !tempfile_discard(&kept->file);
    if (kept->how == KEPT_ENCLOSED && !*keeps) {
        *keeps = kept_remove(kept->directory, kept->name) < 0;
        kept->how = KEPT_BY_LINK;
    }
}

static void finish(struct update *update)
{
    remove_old_file(update);
    AUTO(new_file_free) struct new_file *made = TAKE(update->plan.work);
    if (made->kept != NULL)
        free(made->kept->name);
    free(made->kept);
}

static bool describe(struct update *update, struct record_member *member,
                     const struct undo_copy **copy)
{
    const struct new_file *made = update->plan.work;
    const struct kept_file *kept = made->kept;
    *copy = NULL;
    member->kind = kept != NULL ? MEMBER_REPLACED : MEMBER_CREATED;
    member->new = made->stamp;
    if (kept != NULL) {
        member->old = kept->old;
        member->kept_name = kept->name;
    }
    return true;
}

/* From here on, the run has died, and another is recovering. */

static int matches(const struct location *at, const struct stamp *stamp)
{
    if (at->walk.end == WALK_FOUND && S_ISLNK(location_node(at)->mode))
        return stamp_matches_at(stamp, at->directory->fd, at->walk.name);
    return at->walk.end == WALK_FOUND
               ? stamp_matches(stamp, location_node(at), at->readable ? at->fd : -1)
               : false;
}

static int classify_created(struct incident *incident, struct member *member)
{
    (void)incident;
    const int is_new = matches(member->at, &member->entry->new);
    member->state->condition = member->at->walk.end != WALK_FOUND ? CONDITION_OLD
                               : is_new                           ? CONDITION_NEW
                                                                  : CONDITION_EDITED;
    member->state->can_restore =
        location_is_file(member->at) ||
        (S_ISLNK(member->entry->new.mode) && S_ISLNK(location_node(member->at)->mode));
    if (!member->state->can_restore)
        member->obstacle = copy_string("is no longer a regular file");
    return is_new < 0 ? -1 : 0;
}

/*
 * The same inode is still the old file if it was written since, through a descriptor or a link.
 * `*has_left` says that it is that inode, so that whatever has the name is not the old file.
 */
static int old_file_is_kept(const struct incident *incident, const struct member *member,
                            bool *has_left)
{
    const struct stamp *stamp = &member->entry->kept;
    AUTO(kept_release) struct kept kept = KEPT_INIT;
    const int found = old_find(incident, member, &kept);
    *has_left = found > 0 && stamp_is_inode(&member->entry->old, &kept.node);
    if (found <= 0 || stamp_is_inode(stamp, &kept.node))
        return found;
    if (old_may_be_planted(member, &kept))
        return false;
    return stamp_matches_at(stamp, kept.directory, kept.name);
}

/* For a write that has left the content as it was. */
static bool is_rather_new(const struct record_member *entry, const struct node *node,
                          bool old_is_kept)
{
    if (stamp_is_inode(&entry->old, node) || stamp_is_inode(&entry->new, node))
        return !stamp_is_inode(&entry->old, node);
    return old_is_kept && node->mode == entry->new.mode && node->uid == entry->new.uid &&
           node->gid == entry->new.gid;
}

static int classify_replaced(struct incident *incident, struct member *member)
{
    const struct record_member *entry = member->entry;
    const struct location *at = member->at;
    const int is_new = matches(at, &entry->new);
    int is_old = matches(at, &entry->old);
    if (is_old == 0 && entry->kept.checksum == 0)
        is_old = matches(at, &entry->kept);
    bool has_left = false;
    const int is_kept = old_file_is_kept(incident, member, &has_left);
    if (is_new < 0 || is_old < 0 || is_kept < 0)
        return -1;
    member->state->condition =
        is_new && (!is_old || is_rather_new(entry, location_node(at), is_kept)) ? CONDITION_NEW
        : is_old && !has_left                                                   ? CONDITION_OLD
                                                                                : CONDITION_EDITED;
    member->state->can_restore = is_kept;
    if (!is_kept)
        member->obstacle =
            copy_string(is_new ? "has lost its old version"
                               : "has been edited since, and its old version is gone");
    return 0;
}

static int undo_creation(struct incident *incident, struct member *member)
{
    struct location *at = member->at;
    (void)old_keep_name(incident, member);
    location_close(at);
    return RETRY(unlinkat(at->directory->fd, at->walk.name, 0)) < 0 && errno != ENOENT ? -1 : 0;
}

const struct op op_create = {
    .prepare = prepare_creation,
    .describe = describe,
    .confirm = confirm,
    .apply = apply,
    .rollback = remove_created,
    .finish = finish,
    .phase = PHASE_CREATE,
    .recovery = {classify_created, old_keep_name, undo_creation, old_save_edit, old_save, NULL},
};

const struct op op_replace = {
    .prepare = prepare_replacement,
    .describe = describe,
    .keep_old = keep_old,
    .confirm = confirm,
    .apply = apply,
    .rollback = restore_old_file,
    .cleanup = remove_old_file,
    .finish = finish,
    .phase = PHASE_REPLACE,
    .recovery = {classify_replaced, old_keep_name, old_restore, old_save_edit, old_save, NULL},
};
