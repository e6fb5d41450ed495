#include "write/transaction.h"

#include "base/fd.h"
#include "base/signals.h"
#include "write/atomic.h"
#include "write/backup.h"
#include "write/conditions.h"
#include "write/hooks.h"
#include "write/inplace.h"
#include "write/litter.h"
#include "write/locking.h"
#include "write/permission.h"
#include "write/recover.h"
#include "write/stream.h"

/* How often a path that keeps changing is looked at. Losing a race for the lock does not count. */
enum {
    MAX_LOOKS = 10
};

static bool finished(const struct job *job)
{
    return job->result->action != ACTION_NONE;
}

/* A filter needs the old content to hold still; of racing --if-missing commands, one runs. */
static bool takes_input_under_lock(const struct write_request *request)
{
    return request->source == SOURCE_FILTER ||
           (request->source == SOURCE_EXEC && request->existence == EXISTENCE_IF_MISSING);
}

/* Takes the lock, and leaves the target free of whatever a dead run did to it. */
static bool hold(struct job *job, struct target *target, struct name_lock *lock,
                 struct undo_list *obsolete)
{
    if (!lock_target(job, target, lock))
        return false;
    litter_sweep_locked(job, target);
    return recover(job, target, obsolete);
}

/* Recovers before a command can read the file. Sets `busy` if a live run has an undo copy. */
static bool recover_early(struct job *job, struct target *target, bool *busy)
{
    AUTO(undo_list_release) struct undo_list copies = {0};
    if (target->kind == TARGET_FILE && undo_find(&job->caller, &target->walk, &copies) < 0)
        return fail_errno(job->error, ERROR_IO, "cannot look for an undo copy");
    *busy = copies.any_live;
    if (copies.count == 0)
        return true;

    AUTO(name_lock_release) struct name_lock lock = NAME_LOCK_INIT;
    const bool held = hold(job, target, &lock, &copies);
    fd_release(&target->fd); /* a slow producer must block nobody */
    job->waiting_since = 0;  /* nor use up the timeout */
    return held;
}

/* The conditions and permissions, as far as they can be told before the input is there. */
static bool check_before_input(struct job *job, struct target *target, bool content_too)
{
    /* With --if-changed, a file that may not be written may yet need no writing. */
    const bool may_need_no_write = job->request->if_changed && target->kind == TARGET_FILE;
    return conditions_check(job, target, content_too) &&
           (finished(job) || may_need_no_write || permission_check(job, target));
}

static bool commit(struct job *job, struct target *target, const struct stage *stage,
                   struct plan *plan)
{
    const struct write_request *request = job->request;
    struct write_result *result = job->result;
    bool done = true;
    if (request->dry_run)
        result->action = target->kind == TARGET_MISSING ? ACTION_CREATED
                         : request->append              ? ACTION_APPENDED
                                                        : ACTION_REPLACED;
    if (request->dry_run && plan->choice.strategy == STRATEGY_INPLACE)
        inplace_predict(job, target, plan);
    /* A rename can still meet an obstacle, and leave the plan to be carried out in place. */
    if (!finished(job) && plan->choice.strategy != STRATEGY_INPLACE)
        done = atomic_commit(job, target, plan);
    if (!finished(job) && done)
        done = inplace_commit(job, target, stage, plan);

    if (finished(job)) {
        plan_report_losses(job, plan);
        result->choice = plan->choice;
        result->has_file = true;
        result->file = plan_attributes(plan);
        result->durable = done && job_syncs_hold(job);
    }
    return done;
}

/* For after something slow under the lock, which only other runs of ours respect. */
static bool confirm_target(struct job *job, struct target *target)
{
    return target_confirm(job, target,
                          request_depends_on_old(job->request) ? SAME_CONTENT : SAME_INODE);
}

/* The conditions that need both the lock and the input. */
static bool check_with_input(struct job *job, struct target *target, const struct stage *stage)
{
    const struct write_request *request = job->request;
    if (!conditions_digest_result(job, target, stage) ||
        !conditions_check_change(job, target, stage))
        return false;
    if (finished(job))
        return true;
    if (request->if_changed && !permission_check(job, target))
        return false;
    return request->validate == NULL ||
           (hook_validate(job, target, stage) && confirm_target(job, target));
}

/* Resolve, stage, lock, check, choose, commit. The stage outlives a look that is repeated. */
static bool write_once(struct job *job, struct stage *stage, struct parents *parents)
{
    const struct write_request *request = job->request;
    AUTO(target_release) struct target target = TARGET_INIT;
    AUTO(name_lock_release) struct name_lock lock = NAME_LOCK_INIT;
    AUTO(undo_list_release) struct undo_list obsolete = {0};
    AUTO(plan_release) struct plan plan = PLAN_INIT;

    if (!target_examine(job, &target))
        return false;
    if (target.kind == TARGET_STREAM)
        return stream_write(job, &target, stage);

    if (!stage->complete) {
        litter_sweep(job, &target);
        bool busy = false;
        if (!recover_early(job, &target, &busy) || !check_before_input(job, &target, !busy))
            return false;
        if (finished(job))
            return true;
        if (!takes_input_under_lock(request) && !stage_input(job, &target, stage))
            return false;
    }

    if (!parents_make(job, &target, parents) || !hold(job, &target, &lock, &obsolete) ||
        !check_before_input(job, &target, true))
        return false;
    if (finished(job))
        return true;
    if (!stage->complete && (!stage_input(job, &target, stage) || !confirm_target(job, &target)))
        return false;

    if (!check_with_input(job, &target, stage))
        return false;
    if (!finished(job) &&
        (!plan_make(job, &target, stage, parents, &plan) || !backup_make(job, &target, &plan) ||
         !commit(job, &target, stage, &plan)))
        return false;
    recover_drop_obsolete(job, &obsolete);
    return true;
}

static bool recover_once(struct job *job)
{
    AUTO(target_release) struct target target = TARGET_INIT;
    AUTO(name_lock_release) struct name_lock lock = NAME_LOCK_INIT;
    AUTO(undo_list_release) struct undo_list copies = {0};
    if (!target_examine(job, &target))
        return false;
    if (target.kind != TARGET_STREAM)
        litter_sweep(job, &target);
    return (target.kind != TARGET_FILE || hold(job, &target, &lock, &copies)) &&
           finish_unchanged(job, &target);
}

static bool prepare(struct job *job)
{
    job->umask = umask(0);
    umask(job->umask);
    if (user_of_caller(&job->caller) < 0)
        return fail_errno(job->error, ERROR_IO, "cannot tell who the caller is");

    const char *beneath = job->request->beneath;
    if (beneath == NULL)
        return true;
    /* A link planted in DIR's own path would move the fence. */
    AUTO(walk_release) struct walk walk = WALK_INIT;
    if (!target_walk(job, beneath, PATH_OF_FENCE, &walk))
        return false;
    errno = walk.end == WALK_FOUND ? ENOTDIR : ENOENT;
    if (walk.end != WALK_FOUND || !S_ISDIR(walk.target.node.mode))
        return fail_errno(job->error, ERROR_NOT_BENEATH, "cannot use --beneath=%s", beneath);
    job->beneath = walk.target.node;
    job->beneath_fd = fd_take(&walk.fd);
    return true;
}

static void run(struct job *job)
{
    const struct write_request *request = job->request;
    AUTO(parents_release) struct parents parents = {.result = job->result};
    AUTO(stage_release) struct stage stage = STAGE_INIT;

    for (unsigned looks = 0;;) {
        job->waited = false;
        if (request->recovery != RECOVERY_BEFORE_WRITE ? recover_once(job)
                                                       : write_once(job, &stage, &parents))
            return;
        /* A filter runs once, and its output is worth nothing for another file. */
        const bool filtered = request->source == SOURCE_FILTER && stage.complete;
        const bool queued =
            job->waited && seconds_now() < job->waiting_since + request->lock_timeout;
        looks += !queued;
        if (job->error->code != ERROR_TARGET_CHANGED || filtered || looks == MAX_LOOKS)
            return;
        job_note(job, "%s; looking again", job->error->message);
        error_clear(job->error);
    }
}

void transaction_run(const struct write_request *request, const struct observer *observer,
                     struct write_result *result)
{
    struct job job = {request, observer, result, &result->error, .beneath_fd = -1};
    if (prepare(&job))
        run(&job);
    fd_release(&job.beneath_fd);
    user_release(&job.caller);

    /* Whatever a stop signal has made fail on the way, the signal is the cause. */
    if (signals_pending() != 0 && !result->committed &&
        result->error.code != ERROR_NEEDS_RECOVERY && result->error.code != ERROR_STREAM_FAILED) {
        error_clear(&result->error);
        result->exit_status = 0;
        (void)job_may_go_on(&job);
    }
}
