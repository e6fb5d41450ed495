#include "write/backup.h"

#include "base/signals.h"
#include "base/text.h"
#include "fs/copy.h"
#include "fs/lock.h"
#include "write/litter.h"
#include "write/permission.h"

#include <stdlib.h>

/* Fills `file` with the old content under `identity`, or as much of that as exposes nothing. */
static int replicate(struct job *job, const struct target *target, struct identity *identity,
                     unsigned forgo, struct tempfile *file)
{
    const struct node *old = &target->walk.target.node;
    if (id_may_be_unmapped(&job->caller.uids, old->uid))
        forgo |= ASPECT_OWNER;
    if (id_may_be_unmapped(&job->caller.gids, old->gid))
        forgo |= ASPECT_GROUP;
    errno = EACCES;
    if (file->born_as.mode & (S_IRGRP | S_IROTH) & ~identity->mode)
        return -1; /* the file system imposes a wider mode */

    const struct copy content = {.from = target->fd,
                                 .to = file->fd,
                                 .length = old->size,
                                 .write_back = !job->request->no_sync,
                                 .stoppable = true};
    if (copy_exactly(content) < 0 || tempfile_link(file) < 0)
        return -1;
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, old->modified};
    (void)RETRY(futimens(file->fd, times)); /* a nicety, which some file systems refuse */
    if (identity_approximate(file->fd, identity, forgo) < 0 || job_sync_file(job, file->fd) < 0)
        return -1;
    return tempfile_close(file);
}

bool backup_for_rollback(struct job *job, const struct target *target, struct tempfile *kept)
{
    const struct walk *walk = &target->walk;
    const struct temp_name name = temp_name(walk->name, ROLE_OLD);
    /* The lock keeps the second name from being swept. It is ours already, but for --no-lock. */
    if (job->request->no_lock && target->fd >= 0)
        (void)!lock_try(target->fd, LOCK_WHOLE);
    if (tempfile_alias(kept, walk->directory_fd, name, walk->name) == 0)
        return true;

    /* Without hard links, or across a mount that was not seen, a copy stands in for the file. */
    AUTO(identity_release) struct identity identity = {0};
    if ((errno == EPERM || errno == EOPNOTSUPP || errno == ENOSYS || errno == EXDEV) &&
        target->readable && identity_capture(target->fd, &identity) == 0 &&
        tempfile_create(kept, walk->directory_fd, name, TEMP_NAME_IF_NEEDED, S_IRUSR | S_IWUSR) ==
            0 &&
        replicate(job, target, &identity, 0, kept) == 0)
        return true;
    return fail_system(job->error, ERROR_IO, "cannot keep the old file for --verify");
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

static bool save(struct job *job, struct target *target, const struct plan *plan,
                 const struct walk *place)
{
    AUTO(identity_release) struct identity identity = {0};
    if (identity_capture(target->fd, &identity) < 0)
        return fail_errno(job->error, ERROR_IO, "cannot read the attributes");

    /* Readers of the old file and readers of the new can be matched only if the classes stay. */
    const struct identity *next = &plan->identity;
    const bool same_classes = identity.uid == next->uid && identity.gid == next->gid &&
                              identity.acl.count == next->acl.count;
    const bool keeps_acl_on = identity.acl.count == 0 || (identity.mode & next->mode & S_IRWXG);
    identity_set_mode(&identity,
                      same_classes ? identity.mode & next->mode & ACCESSPERMS : S_IRUSR | S_IWUSR);
    const unsigned forgo =
        (identity.uid != next->uid ? ASPECT_OWNER : 0U) | (keeps_acl_on ? 0U : ASPECT_ACL);

    const struct temp_name name = temp_name(target->walk.name, ROLE_BACKUP);
    litter_remove(job, target, place->directory_fd, name);
    AUTO(tempfile_discard) struct tempfile file = TEMPFILE_INIT;
    if (tempfile_create(&file, place->directory_fd, name, TEMP_NAME_IF_NEEDED, S_IRUSR | S_IWUSR) <
            0 ||
        replicate(job, target, &identity, forgo, &file) < 0)
        return fail_errno(job->error, ERROR_IO, "cannot copy the old content");

    /* An earlier backup is given up only for a write that is still going to happen. */
    if (!plan_confirm(job, target, plan) || !job_may_go_on(job))
        return false;
    if (tempfile_rename(&file, place->name, true) < 0 ||
        job_sync_directory(job, place->directory_fd, file.hold) < 0)
        return fail_errno(job->error, ERROR_IO, "cannot put it in place");
    /* If that name was a hard link to the target, the change that the target shows is ours. */
    struct node *known = &target->walk.target.node;
    struct node now;
    if (place->end == WALK_FOUND && node_same(&place->target.node, known) &&
        node_of(target->fd, &now) == 0) {
        known->links = now.links;
        known->changed = now.changed;
    }
    return true;
}

static bool make_at(struct job *job, struct target *target, const struct plan *plan,
                    const char *path)
{
    if (!target_require_readable(job, target, "a backup"))
        return false;
    AUTO(walk_release) struct walk place = WALK_INIT;
    if (job->request->backup_path != NULL) {
        if (!target_walk(job, path, PATH_OF_BACKUP, &place))
            return false;
    } else {
        AUTO_FREE char *name = text_format("%s~", target->walk.name);
        place = walk_sibling(&target->walk, name);
        errno = place.errnum;
        if (place.end == WALK_FAILED)
            return fail_errno(job->error, ERROR_IO, "cannot use that name");
    }

    const char *objection = objection_to(&place, &target->walk);
    if (objection != NULL)
        return fail(job->error, ERROR_IO, 0, "%s", objection);
    errno = EPERM;
    if (walk_directory(&place)->node.append_only)
        return fail_errno(job->error, ERROR_IO, "its directory is append-only");
    if (!permission_to_add_name(job, &place))
        return fail_errno(job->error, ERROR_IO, "cannot write in its directory");
    return job->request->dry_run || save(job, target, plan, &place);
}

bool backup_make(struct job *job, struct target *target, const struct plan *plan)
{
    const struct write_request *request = job->request;
    struct write_result *result = job->result;
    if (!request->backup || target->kind != TARGET_FILE)
        return true;

    AUTO_FREE char *path =
        request->backup_path != NULL
            ? copy_string(request->backup_path)
            : text_format("%s~", result->resolved != NULL ? result->resolved : request->path);
    if (make_at(job, target, plan, path)) {
        job_note(job, "the backup is %s", path);
        free(result->backup);
        result->backup = TAKE(path);
        return true;
    }
    if (job->error->code != ERROR_TARGET_CHANGED) {
        AUTO_FREE char *cause = job->error->message;
        job->error->message = text_format("cannot make the backup %s: %s", path, cause);
        job->error->code = ERROR_BACKUP_FAILED;
    }
    return false;
}
