#include "write/set.h"

#include "base/fd.h"
#include "base/signals.h"
#include "write/backup.h"
#include "write/content/source.h"
#include "write/lock.h"
#include "write/op/op.h"
#include "write/warnings.h"

#include <stdlib.h>

struct update *set_add(struct set *set, const char *path, const struct write_request *request)
{
    const struct update update = {
        .target = target_new(path, request, set->context),
        .previous = set->count > 0 ? &set->updates[set->count - 1]->target : NULL,
        .input = {source_for(request), .stage = STAGE_INIT, .creation_mode = DEFFILEMODE},
        .verified = set->order->verify != NULL,
    };
    set->updates = grow(set->updates, set->count, sizeof(struct update *));
    return set->updates[set->count++] = copy_bytes(&update, sizeof update);
}

struct update *set_add_own(struct set *set, const char *path, struct own_request *own)
{
    struct update *update = set_add(set, path, &own->request);
    update->own_request = own;
    return update;
}

void update_forget_plan(struct update *update)
{
    struct plan *plan = &update->plan;
    backup_release(update);
    if (plan->op != NULL && plan->work != NULL)
        plan->op->finish(update);
    /* A marker that stays has no flag, and the next run removes it. */
    if (!update->recovery.keeps_evidence &&
        journal_file_remove(&update->target.context->journal, &update->recovery.marker) < 0)
        update->recovery.keeps_evidence = update->directory_goes;
    journal_file_release(&update->recovery.marker);
    identity_release(&plan->found);
    identity_release(&plan->identity);
    *plan = (struct plan){.choice = plan->choice};
}

void update_unlock(struct update *update)
{
    update_forget_plan(update);
    undo_list_release(&update->recovery.obsolete);
    update->input.accepted = update->recovery.supersedes = false;
    if (update->input.edited != NULL)
        stage_release(update->input.edited);
    free(TAKE(update->input.edited));
    if (update->input.source->lasts_one_lock || !update->input.stage.complete)
        stage_release(&update->input.stage);
    lock_release(&update->target);
}

static void update_free(struct update *update)
{
    producers_free(&update->input.producers);
    stage_release(&update->input.stage);
    update_unlock(update);
    target_release(&update->target);
    tree_item_release(&update->input.origin);
    own_request_free(&update->own_request);
    error_clear(&update->report.late_error);
    free(update->report.obstruction);
    free(update->report.advice);
    free(update->report.backup_path);
    free(update->report.sha256);
    free(update->report.current_sha256);
    bytes_release(&update->report.diff);
    free(update);
}

size_t set_count_in(const struct set *set, enum update_state state)
{
    size_t count = 0;
    for (size_t i = 0; i < set->count; i++)
        count += set->updates[i]->state == state;
    return count;
}

static bool can_start_again(const struct set *set)
{
    /* A filter runs once, and its output is worth nothing for another file. */
    for (size_t i = 0; i < set->count; i++) {
        const struct update *update = set->updates[i];
        if ((update->input.source->runs_once && update->report.was_read) ||
            (update->input.spoilt && update->state != UPDATE_DROPPED))
            return false;
    }
    return !set->spent && set->looks + 1 < MAX_LOOKS && signals_pending() == 0;
}

bool set_survives(struct set *set, struct update *failed)
{
    struct target *target = &failed->target;
    /* A server has replaced or removed something that we had a handle on. */
    if (target->error.errnum == ESTALE && failed->state < UPDATE_APPLYING && can_start_again(set)) {
        error_clear(&target->error);
        (void)target_moved(target, "the server has replaced it");
    }
    if (target->moved != NULL && can_start_again(set))
        return false;
    if (target->moved != NULL)
        target_fail_moved(target);
    if (!set->order->keep_going || !set->context->several || target->error.code == ERROR_USAGE ||
        failed->state >= UPDATE_APPLYING || signals_pending() != 0)
        return false;
    update_unlock(failed);
    stage_release(&failed->input.stage);
    update_enter(failed, UPDATE_DROPPED);
    return true;
}

bool set_starts_again(struct set *set)
{
    bool again = false;
    for (size_t i = 0; i < set->count; i++)
        if (set->updates[i]->target.error.code != ERROR_NONE &&
            set->updates[i]->state != UPDATE_DROPPED)
            set->spent = true;
    for (size_t i = 0; i < set->count; i++) {
        struct target *target = &set->updates[i]->target;
        if (target->moved != NULL && can_start_again(set)) {
            note(target, "%s; looking again", TAKE(target->moved));
            again = true;
        } else if (target->moved != NULL) {
            target_fail_moved(target);
        }
    }
    for (size_t i = 0; again && i < set->count; i++) {
        struct update *update = set->updates[i];
        if (update->state == UPDATE_DROPPED)
            continue;
        update_unlock(update);
        update_enter(update, UPDATE_NAMED);
    }
    set->looks += again;
    return again;
}

struct progress_count {
    size_t done, total;
};

static bool finish_step(struct set *set, struct update *update, bool succeeded,
                        const struct step_spec *step, struct progress_count *count)
{
    const struct observer *observer = set->context->observer;
    if (step->verb != NULL && set->context->several)
        observer->files_done(observer->context, step->verb, ++count->done, count->total);
    if (!succeeded || update->target.error.code != ERROR_NONE || !update_park(update))
        return set_survives(set, update);
    if (update->state == step->from)
        update_enter(update, step->to);
    return true;
}

bool set_step(struct set *set, struct step_spec step)
{
    struct runner *runner = &set->context->runner;
    struct progress_count count = {0, set_count_in(set, step.from)};
    bool going = true;
    for (size_t next = 0; (going || (step.tries_all && signals_pending() == 0)) &&
                          (next < set->count || runner->count > 0);) {
        if (next == set->count || runner->count == runner->limit) {
            void *owner = NULL;
            const bool succeeded = runner_await(runner, &owner);
            going = finish_step(set, owner, succeeded, &step, &count);
            continue;
        }
        struct update *update = set->updates[next++];
        if (update->state != step.from)
            continue;
        const size_t running = runner->count;
        const bool stopped =
            step.from < UPDATE_APPLYING && !check_not_stopped(&update->target.error);
        const bool succeeded = !stopped && step.take(update);
        if (runner->count == running)
            going &= finish_step(set, update, succeeded, &step, &count);
    }
    runner_stop(runner);
    return going;
}

void set_release(struct set *set)
{
    for (size_t i = 0; i < set->count; i++)
        update_free(set->updates[i]);
    free(TAKE(set->updates));
    set->count = 0;
    while (set->source_count > 0)
        tree_top_free(set->sources[--set->source_count]);
    free(TAKE(set->sources));
    tree_directories_release(&set->trees);
    record_writer_release(&set->record);
    error_clear(&set->error);
    error_clear(&set->late_error);
}
