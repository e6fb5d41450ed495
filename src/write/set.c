#include "write/set.h"

#include "base/fd.h"
#include "base/signals.h"
#include "write/remarks.h"
#include "write/source.h"

#include <stdlib.h>

struct update *set_add(struct set *set, const char *path, const struct write_request *request)
{
    set->updates = grow(set->updates, set->count, sizeof(struct update *));
    struct update *update = set->updates[set->count++] = update_new(path, request, set->context);
    update->previous = set->count > 1 ? &set->updates[set->count - 2]->target : NULL;
    update->verified = set->order->verify != NULL;
    return update;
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
        if ((update->source->runs_once && update->was_read) ||
            (update->input_is_spoilt && update->state != UPDATE_DROPPED))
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
        (void)look_again(target, "the server has replaced it");
    }
    if (target->moved != NULL && can_start_again(set))
        return false;
    if (target->moved != NULL)
        target_give_up_looking(target);
    if (!set->order->keep_going || !set->context->several || target->error.code == ERROR_USAGE ||
        failed->state >= UPDATE_APPLYING || signals_pending() != 0)
        return false;
    update_let_go(failed);
    stage_release(&failed->input);
    failed->state = UPDATE_DROPPED;
    return true;
}

bool set_starts_again(struct set *set)
{
    bool again = false;
    for (size_t i = 0; i < set->count; i++) {
        struct target *target = &set->updates[i]->target;
        if (target->moved != NULL && can_start_again(set)) {
            note(target, "%s; looking again", TAKE(target->moved));
            again = true;
        } else if (target->moved != NULL) {
            target_give_up_looking(target);
        }
    }
    for (size_t i = 0; again && i < set->count; i++) {
        struct update *update = set->updates[i];
        if (update->state == UPDATE_DROPPED)
            continue;
        update_let_go(update);
        update->state = UPDATE_NAMED;
    }
    set->looks += again;
    return again;
}

struct progress_count {
    size_t done, total;
};

static bool conclude(struct set *set, struct update *update, bool succeeded,
                     const struct step_spec *step, struct progress_count *count)
{
    const struct observer *observer = set->context->observer;
    if (step->verb != NULL && set->context->several)
        observer->files_done(observer->context, step->verb, ++count->done, count->total);
    if (!succeeded || update->target.error.code != ERROR_NONE || !update_rest(update))
        return set_survives(set, update);
    if (update->state == step->from)
        update->state = step->to;
    return true;
}

bool set_step(struct set *set, struct step_spec step)
{
    struct runner *runner = &set->context->runner;
    struct progress_count count = {0, set_count_in(set, step.from)};
    bool going = true;
    for (size_t next = 0; going && (next < set->count || runner->count > 0);) {
        if (next == set->count || runner->count == runner->limit) {
            void *owner = NULL;
            const bool succeeded = runner_await(runner, &owner);
            going = conclude(set, owner, succeeded, &step, &count);
            continue;
        }
        struct update *update = set->updates[next++];
        if (update->state != step.from)
            continue;
        const size_t running = runner->count;
        const bool stopped = step.from < UPDATE_APPLYING && !may_go_on(&update->target.error);
        const bool succeeded = !stopped && step.take(update);
        if (runner->count == running)
            going = conclude(set, update, succeeded, &step, &count);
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
        fd_release(&set->sources[--set->source_count]);
    free(TAKE(set->sources));
    tree_directories_release(&set->trees);
    record_writer_release(&set->record);
    error_clear(&set->error);
    error_clear(&set->late_error);
}
