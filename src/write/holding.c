#include "write/holding.h"

#include "base/signals.h"
#include "journal/backup_swap.h"
#include "write/conditions.h"
#include "write/content/source.h"
#include "write/litter.h"
#include "write/lock.h"
#include "write/lock_wait.h"
#include "write/recover.h"
#include "write/recover_set.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

enum {
    DYING_POLLS = 20,
    DYING_POLL_MILLISECONDS = 5,
    SPARE_ROUNDS = 1000
};

enum progress {
    STOPPED,
    CLEARED,
    LET_GO, /* every lock has been released, and must be taken again */
};

struct hold {
    struct set *set;
    bool final;
    struct target **targets;
    size_t count;
    struct digest *deferred; /* records that stay for now */
    size_t deferred_count;
};

static struct update *update_of(struct target *target)
{
    _Static_assert(offsetof(struct update, target) == 0, "an update begins with its target");
    return (struct update *)target;
}

static bool has_a_place(const struct target *target)
{
    return target->kind != TARGET_STREAM && target->at.walk.end != WALK_PARENT_MISSING;
}

static bool shows_evidence(struct target *target)
{
    AUTO(evidence_release) struct evidence evidence = {0};
    return has_a_place(target) &&
           (evidence_find(&target->context->journal, &target->at, &evidence) < 0 ||
            evidence_any(&evidence));
}

/* What is listed under the locks is good for as long as they are held. */
static void list_directories(const struct hold *hold)
{
    for (size_t i = 0; i < hold->count; i++)
        if (hold->targets[i]->lock.taken && has_a_place(hold->targets[i]))
            hold->targets[i]->at.directory->lookers++;
    for (size_t i = 0; i < hold->count; i++)
        if (hold->targets[i]->at.directory != NULL)
            directory_list(hold->targets[i]->at.directory, TEMP_PREFIX);
}

static void forget_listings(const struct hold *hold)
{
    for (size_t i = 0; i < hold->count; i++)
        if (hold->targets[i]->at.directory != NULL)
            directory_forget_listing(hold->targets[i]->at.directory);
}

static void let_go(const struct hold *hold)
{
    forget_listings(hold);
    for (size_t i = 0; i < hold->set->count; i++)
        lock_release(&hold->set->updates[i]->target);
}

/* A run that has just been killed may let go of the target a moment before its copy. */
static bool find_evidence(struct target *target, struct evidence *evidence)
{
    for (unsigned polls = 0;; polls++) {
        if (evidence_find(&target->context->journal, &target->at, evidence) < 0)
            return fail_errno(&target->error, ERROR_IO, "cannot look for an interrupted write");
        if (!evidence->undo.any_live || target->request->no_lock)
            return polls == 0 || location_refresh(&target->at) == 0 ||
                   fail_errno(&target->error, ERROR_IO, "cannot examine it");
        if (polls == DYING_POLLS)
            return target_moved(target, "another run is writing it in place without the lock");
        nap_milliseconds(DYING_POLL_MILLISECONDS);
    }
}

static bool is_deferred(const struct hold *hold, const struct digest *record)
{
    for (size_t i = 0; i < hold->deferred_count; i++)
        if (digest_equal(&hold->deferred[i], record))
            return true;
    return false;
}

static enum progress await_record(struct hold *hold, struct target *target,
                                  const struct found_record *found)
{
    const struct wanted_lock lock = {found->fd, lock_kind_for(&found->home->can), .shared = true};
    let_go(hold);
    return wait_for_lock(target, lock) == 0 || fail_waiting(target, lock) ? LET_GO : STOPPED;
}

static enum progress follow_record(struct hold *hold, struct update *update,
                                   struct evidence *evidence, struct found_record *found)
{
    struct lead lead = {update, evidence->content.record, evidence->marker, evidence->copy != NULL};
    evidence->marker = (struct entry){0};
    evidence_release(evidence);
    let_go(hold);
    const enum settlement settlement = recover_set(hold->set, &lead, found, hold->final);
    entry_release(&lead.marker);
    if (settlement == SETTLEMENT_DEFERRED) {
        hold->deferred = resize(hold->deferred, hold->deferred_count + 1, sizeof lead.record);
        hold->deferred[hold->deferred_count++] = lead.record;
    }
    return settlement == SETTLEMENT_FAILED ? STOPPED : LET_GO;
}

/* The record's removal may not be on disk, and must be before what it would need is gone. */
static bool clear_stale_marker(struct target *target, struct evidence *evidence,
                               const struct found_record *found)
{
    struct context *context = target->context;
    if (context->read_only)
        return true;
    sync_directory_later(&context->syncer, found->home, -1);
    if (sync_directories(&context->syncer) < 0)
        return fail_errno(&target->error, ERROR_IO, "cannot sync the end of an interrupted write");
    litter_sweep(target, true);
    const struct temp_name pending = temp_name(target->at.walk.name, ROLE_BACKUP);
    (void)RETRY(unlinkat(target->at.directory->fd, backup_aside_name(pending.text).text, 0));
    (void)!entry_remove(&context->journal, &evidence->marker); /* or else the next run does */
    return true;
}

static enum progress clear(struct hold *hold, struct update *update)
{
    struct target *target = &update->target;
    AUTO(evidence_release) struct evidence evidence = {0};
    if (!has_a_place(target))
        return CLEARED;
    if (!find_evidence(target, &evidence))
        return STOPPED;

    if (evidence.marker.name == NULL) {
        litter_sweep(target, false);
    } else {
        AUTO(found_record_release) struct found_record found = FOUND_RECORD_INIT;
        update->recovery.deferred = is_deferred(hold, &evidence.content.record);
        if (update->recovery.deferred)
            return CLEARED;
        if (record_find(&target->context->journal, &evidence, &found) < 0) {
            error_set_errno(&target->error, ERROR_NEEDS_RECOVERY,
                            "cannot read the record of an interrupted write");
            return STOPPED;
        }
        if (found.state == RECORD_LIVE)
            return target->request->no_lock ? CLEARED : await_record(hold, target, &found);
        if (found.state != RECORD_GONE)
            return follow_record(hold, update, &evidence, &found);
        if (!clear_stale_marker(target, &evidence, &found))
            return STOPPED;
    }
    return recover_copies(update, &evidence.undo) ? CLEARED : STOPPED;
}

static enum progress lock_and_clear(struct hold *hold)
{
    for (size_t failed; (failed = lock_all(hold->targets, hold->count)) < hold->count;)
        if (!set_survives(hold->set, update_of(hold->targets[failed])))
            return STOPPED;
    places_forget(&hold->set->context->journal);
    list_directories(hold);

    for (size_t i = 0; i < hold->count; i++) {
        struct update *update = update_of(hold->targets[i]);
        const enum progress progress = update_is_active(update) ? clear(hold, update) : CLEARED;
        if (progress == LET_GO)
            return LET_GO;
        if (progress == STOPPED)
            return set_survives(hold->set, update) ? LET_GO : STOPPED;
        (void)update_park(update);
    }
    return CLEARED;
}

/* Runs that lock in the same order seldom have to let go for each other. */
static int by_place(const void *left, const void *right)
{
    const char *a = (*(struct target *const *)left)->at.walk.target.path;
    const char *b = (*(struct target *const *)right)->at.walk.target.path;
    return strcmp(a != NULL ? a : "", b != NULL ? b : "");
}

static bool hold_those(struct set *set, bool (*wanted)(struct update *), bool final)
{
    AUTO_FREE struct target **targets = resize(NULL, set->count, sizeof(struct target *));
    struct hold hold = {set, final, .targets = targets};
    for (size_t i = 0; i < set->count; i++)
        if (set->updates[i]->state == UPDATE_EXAMINED && wanted(set->updates[i]))
            targets[hold.count++] = &set->updates[i]->target;
    qsort(targets, hold.count, sizeof(struct target *), by_place);

    enum progress progress = hold.count > 0 ? LET_GO : CLEARED;
    for (size_t round = 0; progress == LET_GO && round < 2 * hold.count + SPARE_ROUNDS; round++) {
        progress = lock_and_clear(&hold);
        forget_listings(&hold);
    }
    free(hold.deferred);
    if (progress == LET_GO)
        return fail(&set->error, ERROR_TARGET_CHANGED, 0,
                    "changed by something else: interrupted writes keep turning up");
    return progress == CLEARED;
}

static bool awaits_input(const struct update *update)
{
    return update->state == UPDATE_EXAMINED && !update->input.source->needs_lock &&
           !update->input.stage.complete;
}

static bool needs_early_hold(struct update *update)
{
    struct target *target = &update->target;
    return awaits_input(update) && (shows_evidence(target) || conditions_would_end(update));
}

bool hold_early(struct set *set)
{
    return hold_those(set, needs_early_hold, false);
}

bool hold_no_longer(struct set *set)
{
    if (set_count_in(set, UPDATE_EXAMINED) == 0)
        return true;
    for (size_t i = 0; i < set->count; i++)
        if (set->updates[i]->target.lock.taken)
            lock_release(&set->updates[i]->target);
    set->context->lock_deadline.since = 0; /* nor must it use up the timeout */
    return true;
}

static bool always(struct update *update)
{
    (void)update;
    return true;
}

bool hold_all(struct set *set)
{
    return hold_those(set, always, true) &&
           set_step(set, (struct step_spec){UPDATE_EXAMINED, always, UPDATE_LOCKED, NULL});
}
