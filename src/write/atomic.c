#include "write/atomic.h"

#include "base/signals.h"
#include "write/backup.h"
#include "write/hooks.h"
#include "write/permission.h"

static bool handle_failed_rename(struct job *job, const struct target *target, struct plan *plan)
{
    job->result->committed = false;
    if (errno == EEXIST || errno == ENOENT || errno == EISDIR)
        return job_look_again(job, "the name or the new file was taken at the last moment");
    if (target->kind == TARGET_FILE &&
        (errno == EBUSY || errno == EXDEV || errno_is_refusal(errno))) {
        plan->obstacles.mountpoint = errno == EBUSY;
        plan->obstacles.directory = errno != EBUSY;
        return plan_choose(job, target, plan);
    }
    return errno_is_refusal(errno)
               ? fail_denied(job, job->request->path, OPERATION_ENTRY)
               : fail_system(job->error, ERROR_IO, "cannot rename the new file into place");
}

static void roll_back(struct job *job, const struct target *target, const struct plan *plan,
                      struct tempfile *old)
{
    const struct walk *walk = &target->walk;
    if (target->kind == TARGET_MISSING &&
        node_is_named(plan->file->hold, walk->directory_fd, walk->name) == 0) {
        error_clear(job->error);
        error_set(job->error, ERROR_TARGET_UNLINKED, 0,
                  "--verify failed, but another file has taken the name, and stays");
        return;
    }
    int result = 0;
    if (target->kind != TARGET_MISSING)
        result = tempfile_rename(old, walk->name, true);
    else if (RETRY(unlinkat(walk->directory_fd, walk->name, 0)) < 0 && errno != ENOENT)
        result = -1;

    if (result == 0 && job_sync_directory(job, walk->directory_fd, plan->file->hold) == 0) {
        job->result->action = ACTION_NONE;
        job->result->rolled_back = true;
        return;
    }
    job_fail_rollback(job, NULL);
    if (old->named) {
        error_hint(job->error, "until the next write, the old file is %s in %s", old->name.text,
                   walk_directory(walk)->path);
        old->named = false;
    }
}

bool atomic_commit(struct job *job, struct target *target, struct plan *plan)
{
    const struct write_request *request = job->request;
    const bool replacing = target->kind != TARGET_MISSING;
    if (!plan_confirm(job, target, plan))
        return false;

    AUTO(tempfile_discard) struct tempfile old = TEMPFILE_INIT;
    if ((replacing && request->verify != NULL && !backup_for_rollback(job, target, &old)) ||
        !job_begin_commit(job))
        return false;

    const bool had_name = plan->file->named;
    if (tempfile_rename(plan->file, target->walk.name, replacing) < 0)
        return handle_failed_rename(job, target, plan);
    job->result->action = !replacing        ? ACTION_CREATED
                          : request->append ? ACTION_APPENDED
                                            : ACTION_REPLACED;

    const int hold = plan->file->hold;
    const bool synced = (had_name || job_sync_file(job, hold) == 0) &&
                        job_sync_directory(job, target->walk.directory_fd, hold) == 0;
    const int errnum = errno;
    if (!hook_verify(job)) {
        roll_back(job, target, plan, &old);
        return false;
    }
    errno = errnum;
    return synced || fail_errno(job->error, ERROR_SYNC_FAILED, "cannot sync its directory");
}
