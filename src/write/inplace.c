#include "write/inplace.h"

#include "base/fd.h"
#include "base/signals.h"
#include "fs/append.h"
#include "fs/copy.h"
#include "fs/sync.h"
#include "write/hooks.h"
#include "write/permission.h"
#include "write/restore.h"
#include "write/undo_store.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/xattr.h>

struct edit {
    struct job *job;
    struct target *target;
    const struct stage *stage;
    struct plan *plan;

    int fd; /* for writing */
    struct node before;
    struct undo_header header;
    struct undo_copy undo;

    bool touched; /* the content may have changed */
    struct appendix appended;
    const char *stuck; /* why there is no way back, if errno cannot say */
    bool copy_damaged;
};

static void edit_release(struct edit *edit)
{
    fd_release(&edit->fd);
    undo_copy_release(&edit->undo);
}

static bool open_for_writing(struct edit *edit)
{
    struct job *job = edit->job;
    edit->fd = walk_open(&edit->target->walk,
                         O_WRONLY | O_NONBLOCK | (job->request->append ? O_APPEND : 0));
    if (edit->fd >= 0 && node_of(edit->fd, &edit->before) == 0)
        return true;
    if (errno == ESTALE)
        return job_look_again(job, "the name holds another file");
    return errno_is_refusal(errno)
               ? fail_denied(job, job->request->path, OPERATION_WRITE)
               : fail_system(job->error, ERROR_IO, "cannot open it for writing");
}

static bool can_save_old(struct job *job, const struct target *target)
{
    if (!target->readable)
        job_warn(job, WARNING_NOT_RECOVERABLE,
                 "the old content cannot be read, so a failure may leave a mix of old and new");
    return target->readable;
}

static bool save_undo_copy(struct edit *edit)
{
    struct job *job = edit->job;
    const bool appending = job->request->append;
    edit->header = (struct undo_header){
        .kind = appending ? UNDO_APPEND : UNDO_OVERWRITE,
        .binding = undo_binding_of(edit->fd, &edit->before),
        .old_size = edit->before.size,
        .new_size = edit->stage->size + (appending ? edit->before.size : 0),
        .before = attributes_of(&edit->before),
        .after = job_attributes(job, attributes_of(&edit->before)),
    };
    return !can_save_old(job, edit->target) ||
           undo_save(job, edit->target, &edit->before, edit->stage, &edit->header, &edit->undo);
}

/* While a large copy was saved, a program that does not lock may have been at work. */
static bool check_still_current(struct edit *edit)
{
    struct node now;
    if (!request_depends_on_old(edit->job->request))
        return true;
    if (node_of(edit->fd, &now) < 0)
        return fail_errno(edit->job->error, ERROR_IO, "cannot examine it");
    return node_untouched(&edit->before, &now) ||
           job_look_again(edit->job, "it was modified without the lock");
}

static bool changes_mode(const struct undo_header *header)
{
    return header->after.mode != header->before.mode ||
           mode_while_writing(header) != header->before.mode;
}

static bool fail_writing(struct edit *edit, enum error_code code, const char *what)
{
    return fail_errno(edit->job->error, errno_is_no_space(errno) ? ERROR_NO_SPACE : code,
                      "cannot %s", what);
}

static bool restrict_access(struct edit *edit)
{
    const struct undo_header *header = &edit->header;
    /* Made even if it narrows nothing: a mode that we may not set must stop us now, not later. */
    if (changes_mode(header) && RETRY(fchmod(edit->fd, mode_while_writing(header))) < 0)
        return fail_system(edit->job->error, ERROR_IO, "cannot set the mode");
    if (header->after.uid == header->before.uid && header->after.gid == header->before.gid)
        return true;

    const struct owner owner = edit->job->request->owner;
    struct node now;
    if (RETRY(fchown(edit->fd, owner.uid, owner.gid)) == 0 && node_of(edit->fd, &now) == 0) {
        if (now.uid == header->after.uid && now.gid == header->after.gid)
            return true;
        errno = EPERM;
    }
    return fail_system(edit->job->error, errno == EINVAL ? ERROR_PERMISSION_DENIED : ERROR_IO,
                       "cannot set the owner");
}

/* Writing clears setuid and setgid, unless the writer is privileged. */
static bool open_access(struct edit *edit)
{
    struct job *job = edit->job;
    const struct undo_header *header = &edit->header;
    struct node now;
    if (node_of(edit->fd, &now) < 0)
        return fail_writing(edit, ERROR_INPLACE_WRITE_FAILED, "examine it");

    struct attributes wanted = attributes_of(&now);
    wanted.mode =
        changes_mode(header) ? header->after.mode : wanted.mode | (header->after.mode & SETID_BITS);
    if ((now.mode & ALLPERMS) != wanted.mode) {
        /* Or a power cut could leave old blocks under the wider mode. */
        if (job_sync_file(job, edit->fd) < 0)
            return fail_writing(edit, ERROR_INPLACE_WRITE_FAILED, "sync it");
        if ((RETRY(fchmod(edit->fd, wanted.mode)) < 0 && !errno_is_refusal(errno)) ||
            node_of(edit->fd, &now) < 0)
            return fail_system(job->error, ERROR_IO, "cannot set the mode");
        errno = EPERM;
        if ((now.mode ^ wanted.mode) & ACCESSPERMS)
            return fail_system(job->error, ERROR_IO, "cannot set the mode");
        job_warn_of_attributes(job, wanted, attributes_of(&now));
    }
    edit->plan->identity.mode = now.mode & ALLPERMS;
    return true;
}

static bool write_content(struct edit *edit)
{
    struct job *job = edit->job;
    const bool appending = job->request->append;
    const struct copy content = {
        .from = edit->stage->file.hold,
        .to = edit->fd,
        .to_offset = appending ? edit->before.size : 0,
        .length = edit->stage->size,
        .overwrites = true,
        .write_back = !job->request->no_sync,
    };
    if (copy_reserve(&content) < 0)
        return fail_writing(edit, ERROR_INPLACE_WRITE_FAILED, "reserve the space");
    if (!restrict_access(edit))
        return false;
    if (appending) {
        edit->appended.start = edit->before.size;
        const int result = append_file(content.from, content.length, edit->fd, &edit->appended);
        edit->touched = edit->appended.length > 0;
        return result == 0 || fail_writing(edit, ERROR_INPLACE_WRITE_FAILED, "append to it");
    }

    edit->touched = true;
    if (copy_exactly(content) < 0)
        return fail_writing(edit, ERROR_INPLACE_WRITE_FAILED, "write it in place");
    return RETRY(ftruncate(edit->fd, content.length)) == 0 ||
           fail_writing(edit, ERROR_INPLACE_TRUNCATE_FAILED, "truncate it to its new length");
}

static bool check_stage(struct edit *edit)
{
    return job_check_intact(edit->job, edit->stage->file.hold) == 0 ||
           fail_writing(edit, ERROR_INPLACE_WRITE_FAILED, "keep the staged input");
}

static bool flush(struct edit *edit)
{
    if (job_sync_file(edit->job, edit->fd) < 0)
        return fail_writing(edit, ERROR_INPLACE_WRITE_FAILED, "sync it");
    return fd_close(&edit->fd) == 0 || fail_writing(edit, ERROR_INPLACE_WRITE_FAILED, "close it");
}

/* Only a tail that is all ours may go: anything else holds somebody's lines. */
static int take_back_append(struct edit *edit)
{
    struct node now;
    if (node_of(edit->fd, &now) < 0)
        return -1;
    if (now.size == edit->appended.start + edit->appended.length)
        return RETRY(ftruncate(edit->fd, edit->appended.start));
    edit->stuck = "something else has written to the file since";
    return -1;
}

/* A copy that was never synced can have lost pages, which would come back as zeros. */
static bool copy_is_sound(struct edit *edit)
{
    if (edit->undo.fd < 0) {
        edit->stuck = "it could not be read";
        return false;
    }
    const int validity = undo_check_body(edit->undo.fd, &edit->header);
    edit->copy_damaged = validity >= 0 && validity != UNDO_VALID;
    if (edit->copy_damaged)
        edit->stuck = "the undo copy is damaged";
    return validity == UNDO_VALID;
}

static int take_back_content(struct edit *edit)
{
    const bool appending = edit->job->request->append;
    if (!appending && !copy_is_sound(edit))
        return -1;
    if (edit->fd < 0)
        edit->fd = restore_open(edit->target);
    if (edit->fd < 0)
        return -1;
    if (appending)
        return take_back_append(edit);
    if (restore_content(edit->undo.fd, &edit->header, edit->target, edit->fd) < 0)
        return -1;
    return sync_check_intact(edit->undo.fd);
}

/* What cannot be put back here costs no content, so none of it is an error. */
static void tidy_up(struct edit *edit)
{
    struct node now;
    if (node_of(edit->fd, &now) == 0 && now.size == edit->before.size) {
        if (now.allocated > edit->before.allocated) /* space reserved past the end */
            (void)!RETRY(ftruncate(edit->fd, now.size));
        const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, edit->before.modified};
        (void)RETRY(futimens(edit->fd, times));
    }
}

static int roll_back(struct edit *edit)
{
    struct job *job = edit->job;
    if (edit->touched && take_back_content(edit) < 0)
        return -1;
    tidy_up(edit);
    struct node now;
    /* The new content must be off the disk before the old readers are let back in. */
    if ((edit->touched && changes_mode(&edit->header) && job_sync_file(job, edit->fd) < 0) ||
        restore_attributes(edit->fd, &edit->header, edit->header.before) < 0 ||
        node_of(edit->fd, &now) < 0)
        return -1;
    job_warn_of_attributes(job, edit->header.before, attributes_of(&now));

    const struct xattr *capability = &edit->plan->identity.capability;
    if (capability->name != NULL &&
        RETRY(fsetxattr(edit->fd, capability->name, capability->value, capability->size, 0)) < 0)
        job_warn(job, WARNING_CAPABILITIES_DROPPED, "its file capabilities cannot be put back");
    if (!edit->touched)
        return 0;
    /* Once the sync has succeeded, closing has nothing left to report. */
    return job->request->no_sync ? fd_close(&edit->fd) : job_sync_file(job, edit->fd);
}

/* After a failure that is already recorded. */
static bool give_up(struct edit *edit, bool begun)
{
    struct job *job = edit->job;
    if (begun && roll_back(edit) < 0) {
        job_fail_rollback(job, edit->stuck);
        if (edit->undo.path != NULL)
            error_hint(job->error, "%s; the undo copy is %s",
                       edit->copy_damaged
                           ? "write it anew, or keep it as it is by --recover=discard"
                           : "run safewrite --recover on it",
                       edit->undo.path);
        return false;
    }
    job->result->rolled_back = edit->touched;
    /* Should the copy come back after a power cut, it finds the file wholly old. */
    (void)!undo_drop(job, &edit->undo);
    return false;
}

/* Not target_confirm(): a look that fails for another reason says nothing against the write. */
static bool still_named(const struct edit *edit)
{
    AUTO(walk_release)
    struct walk now = walk_path(edit->job->request->path, (struct walk_options){0});
    return now.end == WALK_FAILED
               ? now.errnum != ENOTDIR && now.errnum != ELOOP
               : now.end == WALK_FOUND && node_same(&now.target.node, &edit->before);
}

static bool fail_unlinked(struct job *job)
{
    return fail(job->error, ERROR_TARGET_UNLINKED, 0,
                "it was removed or replaced while it was being written");
}

bool inplace_commit(struct job *job, struct target *target, const struct stage *stage,
                    struct plan *plan)
{
    const struct write_request *request = job->request;
    AUTO(edit_release)
    struct edit edit = {job, target, stage, plan, .fd = -1, .undo = UNDO_COPY_INIT};
    if (!plan_confirm(job, target, plan) || !open_for_writing(&edit) || !save_undo_copy(&edit))
        return false;
    if (!check_stage(&edit) || !check_still_current(&edit) || !job_begin_commit(job))
        return give_up(&edit, false);

    if (!write_content(&edit) || !check_stage(&edit) || !open_access(&edit) || !flush(&edit))
        return give_up(&edit, true);
    const bool named = still_named(&edit) || fail_unlinked(job);
    if (named && !hook_verify(job)) {
        (void)give_up(&edit, true);
        if (job->result->rolled_back && !still_named(&edit)) {
            error_clear(job->error);
            return fail_unlinked(job);
        }
        return false;
    }

    if (named)
        job->result->action = request->append ? ACTION_APPENDED : ACTION_REPLACED;
    if (undo_drop(job, &edit.undo) < 0)
        return fail_errno(job->error, ERROR_SYNC_FAILED,
                          "cannot sync the removal of the undo copy");
    return named;
}

void inplace_predict(struct job *job, const struct target *target, struct plan *plan)
{
    (void)can_save_old(job, target);
    const struct user *caller = &job->caller;
    const struct attributes wanted = plan_attributes(plan);
    if (user_has_capability(caller, CAP_FSETID) && !caller->uids.partial)
        return;
    /* The write clears what chown would, and only the owner can set it again. */
    if (caller->uid != wanted.uid && !capable_over(caller, &target->walk.target.node, CAP_FOWNER))
        plan->identity.mode = mode_after_chown(wanted.mode);
    if (!user_in_group(caller, wanted.gid) && !user_has_capability(caller, CAP_FSETID))
        plan->identity.mode &= ~(mode_t)S_ISGID;
    job_warn_of_attributes(job, wanted, plan_attributes(plan));
}
