#include "write/transaction.h"

#include "base/fd.h"
#include "base/text.h"
#include "write/claims.h"
#include "write/commit.h"
#include "write/conditions.h"
#include "write/content/diff.h"
#include "write/content/edit.h"
#include "write/content/source.h"
#include "write/descriptors.h"
#include "write/examine.h"
#include "write/hooks.h"
#include "write/lock.h"
#include "write/mirror.h"
#include "write/outcome.h"
#include "write/pending_links.h"
#include "write/plan.h"
#include "write/recording.h"
#include "write/recover_incident.h"
#include "write/recover_paths.h"
#include "write/recovery.h"
#include "write/targets.h"

#include <errno.h>
#include <stdlib.h>

static bool each(struct set *set, enum update_state from, bool (*take)(struct update *),
                 enum update_state to, const char *verb)
{
    return set_step(set, (struct step_spec){from, take, to, .verb = verb});
}

static bool check_conditions(struct set *set, enum update_state state,
                             bool (*check)(struct update *))
{
    return set_step(set, (struct step_spec){state, check, state, .tries_all = true});
}

static bool make_parents(struct set *set)
{
    bool any_missing = false;
    for (size_t i = 0; i < set->count; i++) {
        struct update *update = set->updates[i];
        any_missing |= update->target.at.walk.end == WALK_PARENT_MISSING;
        if (update->state == UPDATE_EXAMINED &&
            (!parents_make(&set->parents, &update->target) || !update_park(update)) &&
            !set_survives(set, update))
            return false;
    }
    /* Only now can two paths through a new directory be seen to meet. */
    return !any_missing || claims_check(set);
}

static bool check_something_changes(struct set *set)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->updates[i]->state == UPDATE_STAGED && !set->updates[i]->input.identical)
            return true;
    return !set->order->must_change ||
           fail(&set->error, ERROR_NO_CHANGE, 0,
                "refused by --must-change: the result is what was there");
}

/* The whole order of a write. A failure at any step leaves the rest to commit_rollback(). */
static bool stage_and_check(struct set *set)
{
    const bool examined = each(set, UPDATE_NAMED, targets_examine, UPDATE_EXAMINED, NULL);
    return pending_links_check(set) && examined && claims_check(set) && descriptors_suffice(set) &&
           hold_early(set) &&
           check_conditions(set, UPDATE_EXAMINED, conditions_check_before_input) &&
           hold_no_longer(set) &&
           each(set, UPDATE_EXAMINED, source_take_before_lock, UPDATE_EXAMINED, NULL) &&
           make_parents(set) && hold_all(set) && mirrors_confirm(set) && pending_links_check(set) &&
           check_conditions(set, UPDATE_LOCKED, conditions_check_under_lock) &&
           each(set, UPDATE_LOCKED, source_take_under_lock, UPDATE_LOCKED, "staged") &&
           each(set, UPDATE_LOCKED, edit_apply, UPDATE_STAGED, NULL) &&
           each(set, UPDATE_STAGED, conditions_compare, UPDATE_STAGED, NULL) &&
           each(set, UPDATE_STAGED, diff_start, UPDATE_STAGED, "compared") &&
           each(set, UPDATE_STAGED, conditions_check_content, UPDATE_STAGED, NULL) &&
           check_something_changes(set) && validate_set(set);
}

static bool commit(struct set *set)
{
    recording_decide(set);
    if (set->order->dry_run)
        return each(set, UPDATE_STAGED, plan_predict, UPDATE_PREDICTED, NULL);
    return commit_prepare(set) && commit_apply(set) && commit_install_backups(set) &&
           verify_set(set) && commit_finalize(set);
}

/* Tries again while a target only moves under us, or a rename shows that another plan is needed. */
static bool run_with_retries(struct set *set)
{
    bool staged = false;
    for (;;) {
        if ((staged || stage_and_check(set)) && commit(set)) {
            commit_finish(set);
            return true;
        }
        commit_rollback(set);
        staged = commit_plans_again(set);
        if (!staged && !set_starts_again(set))
            return false;
    }
}

static void finish_set(struct set *set, bool succeeded, struct write_results *results)
{
    struct syncer *syncer = &set->context->syncer;
    for (size_t i = 0; i < set->count; i++) {
        stage_release(&set->updates[i]->input.stage);
        update_unlock(set->updates[i]);
    }
    mirrors_release(set);
    parents_release(&set->parents, set_count_in(set, UPDATE_COMMITTED) < set->count);
    (void)!sync_directories(syncer); /* nothing that was promised hangs on it */
    outcome_derive(set, succeeded, results);
}

/* Its path is walked under the policy on links, since a planted link would move the boundary. */
static bool open_beneath(struct set *set, struct directories *table)
{
    const struct write_request *request = &set->order->parts[0].request;
    if (request->beneath == NULL)
        return true;
    struct target beneath = target_new(request->beneath, request, set->context);
    AUTO(walk_release) struct walk walk = WALK_INIT;
    if (target_walk(&beneath, beneath.path, PATH_OF_BENEATH, &walk)) {
        errno = walk.end == WALK_FOUND ? ENOTDIR : ENOENT;
        if (walk.end == WALK_FOUND && S_ISDIR(walk.target.node.mode))
            set->context->beneath = directory_share(table, fd_take(&walk.fd), &walk.target);
        else
            error_set_errno(&beneath.error, ERROR_NOT_BENEATH, "cannot use --beneath=%s",
                            beneath.path);
    } else if (beneath.moved != NULL) {
        target_fail_moved(&beneath);
    }
    set->error = error_copy(&beneath.error);
    target_release(&beneath);
    return set->error.code == ERROR_NONE;
}

void transaction_run(const struct write_order *order, const struct observer *observer,
                     struct write_results *results)
{
    struct context context = {
        .caller = &order->viewpoint->user,
        .root = order->viewpoint->root,
        .umask = umask(0),
        .read_only = order->dry_run,
        .observer = observer,
        .syncer = {.off = order->no_sync},
        .runner = RUNNER_INIT(order->jobs),
        .lock_deadline = {.timeout = order->lock_timeout},
    };
    umask(context.umask);
    if (order->dry_run) /* it asks the rules what a real run asks the kernel */
        user_read_namespace(context.caller);
    context.journal =
        (struct journal){context.caller, &context.directories, .syncer = &context.syncer};

    struct set set = {order, &context, .record = RECORD_WRITER_INIT};
    AUTO(directories_release) struct directories lasting = {0}; /* --recover closes the others */
    const bool named = open_beneath(&set, &lasting) && targets_list(&set);
    if (named && order->parts[0].request.recovery != RECOVERY_BEFORE_WRITE) {
        recover_paths(&set, results);
    } else {
        context.several = set.count > 1;
        finish_set(&set, named && descriptors_suffice(&set) && run_with_retries(&set), results);
    }
    set_release(&set);
    recover_neighbours(order, &context);
    recovery_log_release(&context);
    free(context.scripts.items);
    bind_mounts_release(&context.bind_mounts);
    runner_release(&context.runner);
    directories_release(&context.directories);
}
