#include "write/recovery.h"

#include "base/signals.h"
#include "base/text.h"
#include "journal/replay.h"
#include "recover/scan.h"
#include "write/conditions.h"
#include "write/content/source.h"
#include "write/file_limit.h"
#include "write/lock.h"
#include "write/lock_wait.h"
#include "write/recover_incident.h"
#include "write/warnings.h"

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

/* An interrupted set that has been dealt with from one member, and is met again at the others. */
struct seen_record {
    struct digest digest;
    const struct directory *home;
    bool deferred;
};

struct hold {
    struct set *set;
    bool has_input;
    struct target **targets;
    size_t count;
    struct seen_record *seen;
    size_t seen_count;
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

/* A command has yet to start, so only for it is the mark worth an early look. */
static bool shows_evidence(struct target *target)
{
    AUTO(evidence_release) struct evidence evidence = {0};
    int (*const find)(struct journal *, struct location *, struct evidence *) =
        target->request->input == INPUT_EXEC ? evidence_find : evidence_find_by_name;
    const bool any =
        has_a_place(target) &&
        (find(&target->context->journal, &target->at, &evidence) < 0 || evidence_any(&evidence));
    if (target->context->several || target->at.can.remote)
        location_close(&target->at);
    return any;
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

static const struct seen_record *find_seen(const struct hold *hold,
                                           const struct seen_record *wanted)
{
    for (size_t i = 0; i < hold->seen_count; i++)
        if (hold->seen[i].home == wanted->home &&
            digest_equal(&hold->seen[i].digest, &wanted->digest))
            return &hold->seen[i];
    return NULL;
}

static enum progress await_record(struct hold *hold, struct target *target,
                                  const struct found_record *found)
{
    const struct wanted_lock lock = {found->fd, lock_kind_for(&found->home->can), .shared = true};
    let_go(hold);
    return wait_for_lock(target, lock) == 0 || fail_waiting(target, lock) ? LET_GO : STOPPED;
}

/* CLEARED leaves the target locked, and its marker gone, or else sets `deferred`. */
static enum progress follow_marker(struct hold *hold, struct update *update,
                                   struct evidence *evidence)
{
    struct target *target = &update->target;
    AUTO(found_record_release) struct found_record found = FOUND_RECORD_INIT;
    if (target->request->recovery == RECOVERY_OF_LITTER)
        return STOPPED;
    if (record_find(&target->context->journal, &evidence->marker, &found) < 0) {
        recovery_fail_to_look(target);
        return STOPPED;
    }
    if (found.state == RECORD_LIVE && !target->request->no_lock)
        return await_record(hold, target, &found);
    struct seen_record record = {evidence->marker.content.record, found.home, false};
    const struct seen_record *seen = found.state != RECORD_GONE ? find_seen(hold, &record) : NULL;
    update->recovery.deferred = found.state == RECORD_LIVE || (seen != NULL && seen->deferred);
    if (found.state == RECORD_LIVE ||
        (seen != NULL && (seen->deferred || found.state == RECORD_IDLE)))
        return CLEARED;

    if (found.state != RECORD_GONE) {
        forget_listings(hold);
        (void)file_limit_raise(target->context);
    }
    AUTO(incident_release) struct incident incident = incident_for(target);
    if (incident_of_marker(&incident, &target->at, evidence, &found) < 0) {
        recovery_fail_to_look(target);
        return STOPPED;
    }
    evidence_release(evidence);
    if (!incident.is_local)
        let_go(hold);
    const enum recovery_result result =
        recover_incident(hold->set, update, &incident, hold->has_input);
    record.deferred = update->recovery.deferred = result == RECOVERY_DEFERRED;
    if (result == RECOVERY_FAILED)
        return STOPPED;
    if (result == RECOVERY_OVERTAKEN) {
        let_go(hold);
    } else if (!incident.is_local) {
        hold->seen = grow(hold->seen, hold->seen_count, sizeof record);
        hold->seen[hold->seen_count++] = record;
    }
    return incident.is_local && result != RECOVERY_OVERTAKEN ? CLEARED : LET_GO;
}

/* `copy` is NULL for a file that has only its mark to show. */
static bool recover_alone(struct hold *hold, struct update *update, struct undo_copy *copy)
{
    struct target *target = &update->target;
    AUTO(incident_release) struct incident incident = incident_for(target);
    incident_of_file(&incident, &target->at, copy);
    const enum recovery_result result =
        recover_incident(hold->set, update, &incident, hold->has_input);
    if (result == RECOVERY_DONE)
        context_note_litter(target->context, target->at.directory);
    if (result == RECOVERY_DEFERRED && incident_has_step(&incident, RECOVERY_STEP_SUPERSEDE)) {
        struct undo_list *obsolete = &update->recovery.obsolete;
        update->recovery.supersedes = true;
        obsolete->copies = grow(obsolete->copies, obsolete->count, sizeof *obsolete->copies);
        obsolete->copies[obsolete->count++] = incident.members[0].copy;
        incident.members[0].copy = UNDO_COPY_INIT;
    }
    return result != RECOVERY_FAILED;
}

static void sweep_litter(struct target *target)
{
    struct sweep sweep = target_sweep(target);
    litter_sweep(&sweep);
    lock_sweep(target, &sweep);
    if (sweep.found)
        context_note_litter(target->context, target->at.directory);
    AUTO_FREE char *saved = sweep.saved_old;
    AUTO_FREE char *message =
        saved != NULL
            ? text_format(
                  "an interrupted write has left no record; the file from before it is kept as %s",
                  saved)
            : NULL;
    if (message != NULL)
        announce_change(target, WARNING_UNDO_LEFT, message);
}

static enum progress clear(struct hold *hold, struct update *update)
{
    struct target *target = &update->target;
    AUTO(evidence_release) struct evidence evidence = {0};
    undo_list_release(&update->recovery.obsolete);
    update->recovery.deferred = update->recovery.supersedes = false;
    if (!has_a_place(target))
        return CLEARED;
    if (!find_evidence(target, &evidence))
        return STOPPED;
    const bool may_change = !target->context->read_only;
    if (evidence.marker.entry.name != NULL) {
        const enum progress progress = follow_marker(hold, update, &evidence);
        if (progress != CLEARED || update->recovery.deferred)
            return progress;
        if (!find_evidence(target, &evidence))
            return STOPPED;
        /* A marker that could not be removed would never be found again once its copy has gone. */
        if (may_change && evidence.copy != NULL)
            (void)!journal_file_remove(&target->context->journal, &evidence.marker.entry);
    }

    if (may_change && evidence.marker.entry.name == NULL)
        sweep_litter(target);
    for (size_t i = 0; i < evidence.undo.count; i++)
        if (!recover_alone(hold, update, &evidence.undo.copies[i]))
            return STOPPED;
    if (evidence.torn)
        return recover_alone(hold, update, NULL) ? CLEARED : STOPPED;
    /* The mark of a whole file would make its next edit look like a tear. */
    if (may_change && evidence.mark.path != NULL && evidence.undo.count == 0 &&
        !evidence.undo.any_live && !target->request->no_lock && target->at.readable)
        mark_clear_at(&target->at);
    return CLEARED;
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

static bool hold_those(struct set *set, bool (*wanted)(struct update *), bool has_input)
{
    AUTO_FREE struct target **targets = resize(NULL, set->count, sizeof(struct target *));
    struct hold hold = {set, has_input, .targets = targets};
    for (size_t i = 0; i < set->count; i++)
        if (set->updates[i]->state == UPDATE_EXAMINED && wanted(set->updates[i]))
            targets[hold.count++] = &set->updates[i]->target;
    qsort(targets, hold.count, sizeof(struct target *), by_place);

    enum progress progress = hold.count > 0 ? LET_GO : CLEARED;
    for (size_t round = 0; progress == LET_GO && round < 2 * hold.count + SPARE_ROUNDS; round++) {
        progress = lock_and_clear(&hold);
        forget_listings(&hold);
    }
    free(hold.seen);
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
    if (awaits_input(update))
        return shows_evidence(target) || conditions_would_end(update);
    /* If another member fails before the input, this one's condition is reported too. */
    return target->context->several && target->request->existence != EXISTENCE_IF_MISSING &&
           conditions_would_end(update);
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
    set->context->lock_deadline.since = 0; /* reading the input is no part of the timeout */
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
           set_step(set, (struct step_spec){UPDATE_EXAMINED, always, UPDATE_LOCKED, .verb = NULL});
}

void recovery_retire_superseded(struct update *update)
{
    struct target *target = &update->target;
    const struct undo_list *obsolete = &update->recovery.obsolete;
    if (!update->recovery.supersedes || target->context->read_only)
        return;
    if (update->state == UPDATE_UNCHANGED)
        mark_clear_at(&target->at);
    for (size_t i = 0; i < obsolete->count; i++) {
        struct undo_copy *copy = &obsolete->copies[i];
        AUTO_FREE char *saved = NULL;
        if (copy->path == NULL) {
            add_warning(target, WARNING_UNDO_DROPPED,
                        "the new content replaces a file that was marked as half written");
            continue;
        }
        /* If the removal does not last, a later run stops and asks, which loses nothing. */
        if (replay_save_old(&target->context->journal, &target->at, copy, true, &saved) < 0 ||
            undo_remove(&target->context->journal, copy) < 0) {
            add_warning(target, WARNING_UNDO_LEFT, "cannot remove the undo copy %s: %s", copy->path,
                        strerror(errno));
            continue;
        }
        AUTO_FREE char *message = text_format(
            "the new content supersedes the undo copy %s, which could not be replayed%s%s",
            copy->path, saved != NULL ? "; what it held is kept as " : "",
            saved != NULL ? saved : "");
        announce_change(target, WARNING_UNDO_DROPPED, message);
    }
}
