#include "write/backup.h"

#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "fs/copy.h"
#include "journal/kept.h"
#include "journal/saved.h"
#include "write/examine.h"
#include "write/permission.h"
#include "write/warnings.h"

#include <stdlib.h>
#include <string.h>

/* Fills `file` with the old content under `identity`, or as much of that as exposes nothing. */
static int replicate(struct target *target, struct identity *identity, unsigned forgo,
                     struct tempfile *file, enum error_code code)
{
    const struct node *old = target_node(target);
    errno = EACCES;
    if (file->node.mode & (S_IRGRP | S_IROTH) & ~identity->mode)
        return -1; /* the file system imposes a wider mode */

    /* In another project than its directory's, it could not be renamed there. */
    AUTO(identity_release) struct identity born = {0};
    if (identity_capture(file->fd, &born) < 0 || identity_apply_storage(file->fd, identity) < 0)
        return -1;
    identity->flags.project = born.flags.project;

    const struct copy content = {.from = target->at.fd,
                                 .to = file->fd,
                                 .length = old->size,
                                 .write_back = !target->context->syncer.off,
                                 .stoppable = true};
    if (copy_exactly(content) < 0 || tempfile_link(file) < 0)
        return -1;
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, old->modified};
    (void)RETRY(futimens(file->fd, times)); /* a nicety, which some file systems refuse */
    forgo |= unmapped_aspects(target, (struct owner){NO_UID, NO_GID});
    if (identity_approximate(file->fd, identity, forgo) < 0 || node_of(file->fd, &file->node) < 0)
        return -1;
    sync_file_later(&target->context->syncer, (struct unsynced){fd_take(&file->fd), &target->error,
                                                                code, "the copy of the old file"});
    /* In another directory, nothing but this lock keeps a sweep away from it. */
    if ((target->context->several && file->directory == target->at.directory) ||
        file->directory->can.remote)
        fd_release(&file->hold);
    return 0;
}

int backup_copy_old_file(struct update *update, struct temp_name name, struct tempfile *copy)
{
    struct target *target = &update->target;
    AUTO(identity_release) struct identity identity = identity_copy(&update->plan.found);
    return tempfile_create(copy, target->at.directory, name, TEMP_NAME_IF_NEEDED,
                           S_IRUSR | S_IWUSR) < 0
               ? -1
               : replicate(target, &identity, 0, copy, ERROR_IO);
}

/* Renaming over any of these would destroy something that is not an earlier backup. */
static const char *objection_to(const struct walk *place, const struct walk *target)
{
    if (place->end == WALK_PARENT_MISSING)
        return "its directory does not exist";
    if (place->wants_directory)
        return "the slash at its end names a directory";
    if (place->end == WALK_MISSING)
        return NULL;
    const struct node *occupant = &place->target.node;
    if (!S_ISREG(occupant->mode) && !S_ISLNK(occupant->mode))
        return "what is there is not a regular file";
    if (walk_same(place, target))
        return "that is the target itself";
    for (size_t i = 0; i < target->step_count; i++)
        if (node_same(&target->steps[i].object.node, occupant))
            return "that is a link on the way to the target";
    return NULL;
}

static bool find_place(struct target *target, const char *path, struct walk *place)
{
    if (!permission_check_readable(target, "a backup"))
        return false;
    if (target->request->backup_path != NULL) {
        if (!target_walk(target, path, PATH_OF_BACKUP, place))
            return false;
    } else {
        AUTO_FREE char *name = text_format("%s~", target->at.walk.name);
        if (place_would_expose(target->at.directory, &target->at)) {
            error_set(&target->error, ERROR_IO, 0, "the file is %s, and its directory is not",
                      target->at.can.in_memory ? "in memory" : "encrypted");
            error_hint(&target->error, "--backup-file names another place");
            return false;
        }
        *place = walk_sibling(&target->at.walk, name);
        errno = place->errnum;
        if (place->end == WALK_FAILED)
            return fail_errno(&target->error, ERROR_IO, "cannot use that name");
    }

    const char *objection = objection_to(place, &target->at.walk);
    if (objection != NULL)
        return fail(&target->error, ERROR_IO, 0, "%s", objection);
    errno = EPERM;
    if (walk_directory(place)->node.append_only)
        return fail_errno(&target->error, ERROR_IO, "its directory is append-only");
    if (!permission_to_add_name(target, place))
        return fail_errno(&target->error, ERROR_IO, "cannot write in its directory");

    /* What the rename is sure to meet must be met now, while nothing has been written. */
    AUTO(verdict_release) struct verdict verdict = {0};
    if (place->end == WALK_FOUND)
        may_delete(target->context->caller, walk_directory(place), &place->target, &verdict);
    for (size_t i = 0; i < verdict.blocker_count; i++) {
        errno = verdict.blockers[i].errnum;
        if (errno != EACCES)
            return fail_errno(&target->error, ERROR_IO, "cannot replace what is there");
    }
    return true;
}

/* No marker leads to another directory, so an earlier backup may still be waiting there. */
static int clear_names(struct target *target, const struct backup *backup, const char *pending)
{
    struct sweep sweep = target_sweep(target);
    const struct temp_name aside = backup_aside_name(pending);
    AUTO(kept_release) struct kept earlier = KEPT_INIT;
    struct node node;
    litter_remove(&sweep, backup->directory, pending);
    const int found = litter_find(&sweep, backup->directory, aside.text, &node)
                          ? kept_find(&earlier, backup->directory, aside.text)
                          : false;
    if (found <= 0)
        return found;
    AUTO_FREE char *saved =
        save_entry(sweep.journal, (struct saving){backup->directory, backup->name, "backup"},
                   earlier.directory, earlier.name);
    if (saved == NULL)
        return -1;
    add_warning(target, WARNING_UNDO_LEFT,
                "an interrupted write had moved an earlier backup aside; it is kept as %s", saved);
    return kept_remove(backup->directory, aside.text);
}

static bool save(struct update *update, struct walk *place)
{
    struct target *target = &update->target;
    const struct backup empty = {
        TEMPFILE_INIT,
        directory_share(&target->context->directories, fd_take(&place->directory_fd),
                        walk_directory(place)),
        .name = copy_string(place->name),
    };
    struct backup *backup = update->plan.backup = copy_bytes(&empty, sizeof empty);

    /* Readers of the old file and readers of the new can be matched only if the classes stay. */
    AUTO(identity_release) struct identity identity = identity_copy(&update->plan.found);
    const struct identity *next = &update->plan.identity;
    const bool same_classes = identity.uid == next->uid && identity.gid == next->gid &&
                              identity.acl.count == next->acl.count &&
                              !may_hide_acl(&target->at.walk.target, &identity);
    const bool keeps_acl_on = identity.acl.count == 0 || (identity.mode & next->mode & S_IRWXG);
    identity_set_mode(&identity,
                      same_classes ? identity.mode & next->mode & ACCESSPERMS : S_IRUSR | S_IWUSR);
    const unsigned forgo =
        (identity.uid != next->uid ? ASPECT_OWNER : 0U) | (keeps_acl_on ? 0U : ASPECT_ACL);

    const struct temp_name name = backup_pending_name(&target->at, backup->directory, backup->name);
    if (backup->directory != target->at.directory &&
        (clear_names(target, backup, name.text) < 0 ||
         clear_names(target, backup, temp_name_untilded(name.text).text) < 0))
        return fail_errno(&target->error, ERROR_IO,
                          "cannot save what an interrupted write has left there");
    return (tempfile_create(&backup->file, backup->directory, name, TEMP_NAME_IF_NEEDED,
                            S_IRUSR | S_IWUSR) == 0 &&
            replicate(target, &identity, forgo, &backup->file, ERROR_BACKUP_FAILED) == 0 &&
            stamp_take(&backup->stamp, &backup->file.node, &backup->directory->can,
                       target->at.fd) == 0) ||
           fail_errno(&target->error, ERROR_IO, "cannot copy the old content");
}

static bool fail_backup(struct update *update)
{
    struct error *error = &update->target.error;
    if (error->code != ERROR_NONE) {
        AUTO_FREE char *cause = error->message;
        error->message =
            text_format("cannot make the backup %s: %s", update->report.backup_path, cause);
        error->code = ERROR_BACKUP_FAILED;
    }
    return false;
}

static bool make_ready(struct update *update, bool for_real)
{
    struct target *target = &update->target;
    const struct walk *walk = &target->at.walk;
    free(TAKE(update->report.backup_path));
    if (!target->request->backup || target->kind != TARGET_FILE)
        return true;
    update->report.backup_path =
        target->request->backup_path != NULL
            ? copy_string(target->request->backup_path)
            : text_format("%s~", walk->followed_link ? walk->target.path : target->path);
    AUTO(walk_release) struct walk place = WALK_INIT;
    if (!find_place(target, update->report.backup_path, &place) ||
        (for_real && !save(update, &place)))
        return fail_backup(update);
    note(target, "the backup is %s", update->report.backup_path);
    return true;
}

bool backup_prepare(struct update *update)
{
    return make_ready(update, true);
}

bool backup_predict(struct update *update)
{
    return make_ready(update, false);
}

static struct backup_names names_of(const struct backup *backup)
{
    return (struct backup_names){backup->directory, backup->name, backup->file.name};
}

int backup_describe(const struct update *update, const struct directory *home,
                    struct record_backup *entry, char **way)
{
    const struct backup *backup = update->plan.backup;
    if (backup == NULL)
        return 0;
    *entry = (struct record_backup){backup->name, backup->file.name, .copy = backup->stamp};
    return dir_ref_of(backup->directory, home, &entry->directory, way);
}

bool backup_install(struct update *update)
{
    struct backup *backup = update->plan.backup;
    if (backup == NULL)
        return true;
    backup->swapped = tempfile_check_name(&backup->file) == 0;
    if (!backup->swapped ||
        backup_swap_in(names_of(backup),
                       update->verified ? &update->target.context->syncer : NULL) < 0) {
        error_set_errno(&update->target.error, ERROR_IO, "cannot put it in place");
        return fail_backup(update);
    }
    sync_directory_later(&update->target.context->syncer, backup->directory, backup->file.hold);
    return true;
}

bool backup_rollback(struct update *update)
{
    const struct backup *backup = update->plan.backup;
    if (backup == NULL || !backup->swapped)
        return true;
    sync_directory_later(&update->target.context->syncer, backup->directory, backup->file.hold);
    AUTO_FREE char *saved = NULL;
    const int result = backup_swap_back(&update->target.context->journal, names_of(backup),
                                        &backup->stamp, &saved);
    if (saved != NULL)
        add_warning(&update->target, WARNING_UNDO_LEFT, EARLIER_BACKUP_SAVED, backup->name, saved);
    if (result < 0)
        add_warning(&update->target, WARNING_UNDO_LEFT,
                    "cannot take the backup %s back: %s; the next run does",
                    update->report.backup_path, strerror(errno));
    return result == 0;
}

void backup_release(struct update *update)
{
    AUTO_FREE struct backup *backup = TAKE(update->plan.backup);
    if (backup == NULL)
        return;
    /* A later run looks for the earlier backup only while the marker is there. */
    if (backup->swapped && !update->recovery.keeps_evidence)
        update->recovery.keeps_evidence = !backup_clear(names_of(backup));
    backup->file.named &= !backup->swapped && !update->recovery.keeps_evidence;
    tempfile_discard(&backup->file);
    free(backup->name);
}
