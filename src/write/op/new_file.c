#include "write/op/new_file.h"

#include "base/fd.h"
#include "base/signals.h"
#include "write/permission.h"

#include <stdlib.h>

void identity_apply_request(const struct target *target, struct identity *identity)
{
    const struct attributes wanted = target_attributes(target, identity_attributes(identity));
    identity->uid = wanted.uid;
    identity->gid = wanted.gid;
    identity_set_mode(identity, wanted.mode);
}

void identity_of_creation(const struct update *update, struct identity *identity)
{
    const struct target *target = &update->target;
    identity->inherits = true;
    identity->mode = mode_of_new_file(target->at.directory->fd, update->input.creation_mode,
                                      target->context->umask);
    identity_apply_request(target, identity);
}

/* A file without a name can get one in any directory that was made below its own. */
static bool can_be_promoted(struct update *update)
{
    const struct target *target = &update->target;
    const struct stage *stage = update_content(update);
    const struct directory *directory = target->at.directory;
    while (!stage->file.named && directory != stage->file.directory && directory->made_in != NULL)
        directory = directory->made_in;
    return stage->promotable && directory == stage->file.directory &&
           !(target->request->append && target->kind == TARGET_FILE) &&
           !identity_steers_storage(&update->plan.identity);
}

/* A stage that has the usual name would look like litter while it is parked. */
static struct temp_name name_of_own(struct update *update)
{
    return temp_name(update->target.at.walk.name,
                     update_content(update)->parks ? ROLE_INPUT : ROLE_NEW);
}

void new_file_use_own(struct new_file *made)
{
    if (made->own == NULL)
        made->own = copy_bytes(&TEMPFILE_INIT, sizeof *made->own);
    made->file = made->own;
}

static int fill_own(struct update *update, struct new_file *made)
{
    const struct identity *identity = &update->plan.identity;
    return identity_apply_storage(made->file->fd, identity) < 0
               ? -1
               : update_copy_content(update, made->file->fd, !update->target.context->syncer.off,
                                     identity_steers_storage(identity));
}

static int open_file(struct update *update, struct new_file *made)
{
    struct target *target = &update->target;
    struct stage *stage = update_content(update);
    if (can_be_promoted(update)) {
        stage->promotable = false;
        made->file = &stage->file;
        if (!stage->file.named)
            tempfile_redirect(made->file, target->at.directory,
                              temp_name(target->at.walk.name, ROLE_NEW));
        return tempfile_unpark(made->file, true);
    }

    new_file_use_own(made);
    struct place place;
    if (place_open(&place, &target->context->journal, PLACE_BESIDE, &target->at, false) < 0 ||
        place_create(&place, made->file, name_of_own(update), TEMP_NAME_IF_NEEDED,
                     target_tolerated_rights(target)) < 0)
        return -1;
    return fill_own(update, made);
}

/*
 * The name comes before the identity, since a file that was given away may not be linked, and
 * before the sync, since btrfs may skip that for a file without one. The time is that of the
 * commit, not of the last byte of input.
 */
static int make(struct update *update, struct new_file **made)
{
    const struct new_file empty = {0};
    *made = copy_bytes(&empty, sizeof empty);
    if (open_file(update, *made) < 0)
        return -1;
    struct tempfile *file = (*made)->file;
    if (RETRY(futimens(file->fd, NULL)) < 0 && !place_unusable())
        return -1;
    return update->target.at.directory->node.append_only ? 0 : tempfile_link(file);
}

bool new_file_fail(struct target *target)
{
    if (errno == ENOENT)
        return target_moved(target, "its directory or its temporary file is gone");
    if (errno == EACCES && request_sets_mode(target->request) && target->at.can.no_modes &&
        permission_to_add_name(target, &target->at.walk))
        return target_check_requested(target, ASPECT_MODE);
    return errno_is_refusal(errno)
               ? fail_denied(target, target->path, OPERATION_ENTRY)
               : fail_system(&target->error, ERROR_IO, "cannot make the new file");
}

/* For a file system that takes a mode only at creation. */
static int recreate_with_mode(struct update *update, struct new_file *made)
{
    struct target *target = &update->target;
    const struct identity *identity = &update->plan.identity;
    new_file_use_own(made);
    if (tempfile_create(made->file, target->at.directory, name_of_own(update), TEMP_NAME_AT_ONCE,
                        identity->mode) < 0)
        return -1;
    const int lost = identity_apply(made->file->fd, identity);
    if (lost < 0 || (lost != 0 && request_sets_mode(target->request)))
        return lost;
    return fill_own(update, made);
}

bool new_file_create(struct update *update, struct new_file **made)
{
    struct target *target = &update->target;
    struct identity *identity = &update->plan.identity;
    if (make(update, made) < 0 || identity_capture((*made)->file->fd, identity) < 0)
        return new_file_fail(target);
    identity_of_creation(update, identity);

    int lost = identity_apply((*made)->file->fd, identity);
    if (lost == ASPECT_MODE && !request_sets_owner(target->request) &&
        !target->at.directory->node.append_only && !target->at.can.no_modes)
        lost = recreate_with_mode(update, *made);
    return lost < 0 ? new_file_fail(target) : target_check_requested(target, (unsigned)lost);
}

/* Some servers count one link for every file, which shows when a file of ours is given a second. */
static bool hides_links(const struct target *target, const struct tempfile *file)
{
    AUTO(tempfile_discard) struct tempfile alias = TEMPFILE_INIT;
    struct node node;
    return is_opaque(&target->at.walk.target.mount) &&
           tempfile_alias(&alias, file->directory, temp_name(target->at.walk.name, ROLE_CHECK),
                          file->name) == 0 &&
           node_of(file->hold, &node) == 0 && node.links == 1;
}

bool new_file_try_replacement(struct update *update, struct new_file **made)
{
    struct target *target = &update->target;
    struct plan *plan = &update->plan;
    if (make(update, made) < 0) {
        plan->obstacles.directory = errno != ENOENT && place_unusable();
        return plan->obstacles.directory || new_file_fail(target);
    }
    plan->obstacles.hidden_identity |= hides_links(target, (*made)->file);
    const int fd = (*made)->file->fd;
    int lost = 0;
    if (target->request->strategy == STRATEGY_RENAME)
        lost = identity_approximate(fd, &plan->identity,
                                    unmapped_aspects(target, target->request->owner));
    else if (!plan->obstacles.unmapped_id)
        lost = identity_apply(fd, &plan->identity);
    plan->obstacles.lost |= (unsigned)lost;
    return lost >= 0 ||
           fail_system(&target->error, ERROR_IO, "cannot give the new file its attributes");
}

bool new_file_seal(struct update *update, struct new_file *made)
{
    struct target *target = &update->target;
    struct identity *identity = &update->plan.identity;
    struct tempfile *file = made->file;
    if (S_ISLNK(file->node.mode))
        return true; /* it is synced with its directory */
    if (node_of(file->fd, &file->node) < 0 ||
        (update->recorded &&
         stamp_take(&made->stamp, &file->node, &target->at.can, file->hold) < 0))
        return new_file_fail(target);
    identity->uid = file->node.uid;
    identity->gid = file->node.gid;
    identity->mode = file->node.mode & ALLPERMS;
    sync_file_later(&target->context->syncer, (struct unsynced){fd_take(&file->fd), &target->error,
                                                                ERROR_IO, "the new content"});
    /* Input that was read before the lock stays open: any run may sweep its name. */
    const bool parks = update_content(update)->parks;
    if (parks && file->named)
        fd_release(&file->hold);
    return true;
}

void new_file_free(struct new_file **made)
{
    if (*made != NULL && (*made)->own != NULL) {
        tempfile_discard((*made)->own);
        free((*made)->own);
    }
    free(TAKE(*made));
}
