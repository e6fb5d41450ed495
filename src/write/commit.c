#include "write/commit.h"

#include "base/signals.h"
#include "base/thread.h"
#include "write/backup.h"
#include "write/conditions.h"
#include "write/hooks.h"
#include "write/op/op.h"
#include "write/plan.h"
#include "write/recording.h"
#include "write/recovery.h"
#include "write/warnings.h"

#include <errno.h>
#include <string.h>

static bool has_synced(struct update *update)
{
    return update->target.error.code == ERROR_NONE;
}

static bool prepare_all(struct set *set)
{
    if (!set_step(set, (struct step_spec){UPDATE_STAGED, plan_prepare, UPDATE_PREPARED,
                                          .verb = "prepared"}))
        return false;
    sync_files(&set->context->syncer);
    return set_step(set,
                    (struct step_spec){UPDATE_PREPARED, has_synced, UPDATE_PREPARED, .verb = NULL});
}

static bool keep_old(struct update *update)
{
    return update->plan.op->keep_old == NULL || update->plan.op->keep_old(update);
}

bool commit_prepare(struct set *set)
{
    if (!prepare_all(set) || !recording_begin(set))
        return false;
    /* The record lists every member by now, so none can drop out any more. */
    for (size_t i = 0; i < set->count; i++)
        if (set->updates[i]->state == UPDATE_PREPARED && !keep_old(set->updates[i]))
            return false;
    sync_files(&set->context->syncer);
    for (size_t i = 0; i < set->count; i++)
        if (set->updates[i]->state == UPDATE_PREPARED && !has_synced(set->updates[i]))
            return false;
    return recording_raise_flag(set);
}

static bool confirm(struct update *update)
{
    return update->plan.op->confirm(update) &&
           update_confirm_kept(update, update->recovery.marker.directory,
                               update->recovery.marker.name);
}

static bool is_in_phase(const struct update *update, enum phase phase)
{
    return (update->target.request->change == CHANGE_LINK ? PHASE_LINK : update->plan.op->phase) ==
           phase;
}

/* No stop signal counts from here, and nothing is done but to apply. */
static bool apply_those(struct set *set, enum phase phase)
{
    for (size_t i = 0; i < set->count; i++) {
        struct update *update = set->updates[i];
        if (update->state != UPDATE_PREPARED || !is_in_phase(update, phase))
            continue;
        update_enter(update, UPDATE_APPLYING);
        update->report.synced = true;
        if (!update->plan.op->apply(update))
            return false;
        update_enter(update, UPDATE_APPLIED);
        (void)update_park(update);
    }
    return true;
}

/* It is too late for a failure to stop the write. */
static bool sync_late(struct set *set, const char *what)
{
    sync_files(&set->context->syncer);
    return sync_directories(&set->context->syncer) == 0 ||
           fail_errno(&set->late_error, ERROR_SYNC_FAILED, "cannot sync %s", what);
}

bool commit_apply(struct set *set)
{
    if (sync_directories(&set->context->syncer) < 0)
        return fail_system(&set->error, ERROR_IO, "cannot sync what was prepared");
    for (size_t i = 0; i < set->count; i++) {
        struct update *update = set->updates[i];
        if (update->state == UPDATE_PREPARED && (!confirm(update) || !update_park(update)))
            return false;
    }
    if (!check_not_stopped(&set->error))
        return false;
    memory_set_exit_status(EXIT_MAYBE_MIXED);
    for (enum phase phase = 0; phase < PHASE_LIMIT; phase++)
        if (!apply_those(set, phase))
            return false;
    (void)sync_late(set, "its directory");
    return true;
}

bool commit_install_backups(struct set *set)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->updates[i]->state == UPDATE_APPLIED && !backup_install(set->updates[i]))
            return false;
    (void)sync_late(set, "the backup's directory");
    return true;
}

bool commit_finalize(struct set *set)
{
    /* If a sync has failed, a power cut could leave a mix, which only the record can mend. */
    const bool keeps_record = set->late_error.code != ERROR_NONE && !recording_needs_commit(set) &&
                              set->record.flag.name != NULL;
    if (!keeps_record && recording_lower_flag(set) < 0)
        return fail_errno(&set->error, ERROR_IO, "cannot remove the record of the write");
    /*
     * Unless the flag's removal is on disk, a power cut could bring it back, so the way back
     * stays.
     */
    const bool lasts = !keeps_record && sync_late(set, "the removal of the record");
    for (size_t i = 0; i < set->count; i++) {
        struct update *update = set->updates[i];
        if (update->state == UPDATE_APPLIED) {
            update_enter(update, UPDATE_COMMITTED);
            update->recovery.keeps_evidence = !lasts;
        }
    }
    return true;
}

static bool roll_back_those(struct set *set, enum phase phase)
{
    bool whole = true;
    for (size_t i = set->count; i-- > 0;) {
        struct update *update = set->updates[i];
        if ((update->state != UPDATE_APPLYING && update->state != UPDATE_APPLIED) ||
            !is_in_phase(update, phase))
            continue;
        update_enter(update, update->plan.op->rollback(update) ? UPDATE_ROLLED_BACK : UPDATE_STUCK);
        whole &= update->state == UPDATE_ROLLED_BACK;
        set->spent |= update->report.touched;
    }
    return whole;
}

static bool roll_back_all(struct set *set)
{
    bool whole = true;
    for (enum phase phase = PHASE_LIMIT; phase-- > 0;)
        whole &= roll_back_those(set, phase);
    if (sync_directories(&set->context->syncer) == 0)
        return whole;
    const char *why = strerror(errno);
    for (size_t i = 0; i < set->count; i++) {
        struct update *update = set->updates[i];
        if (update->state == UPDATE_ROLLED_BACK && update->report.touched &&
            !is_in_phase(update, PHASE_IN_PLACE)) {
            update_enter(update, UPDATE_STUCK);
            update->report.obstruction = copy_string(why);
            whole = false;
        }
    }
    return whole;
}

void commit_rollback(struct set *set)
{
    struct syncer *syncer = &set->context->syncer;
    sync_forget_files(syncer);
    bool backups_back = true;
    for (size_t i = 0; i < set->count; i++)
        backups_back &= backup_rollback(set->updates[i]);
    const bool whole = roll_back_all(set);
    /* If the flag stays, the next run finds every member old, and needs their markers to see it. */
    const bool ended =
        whole && backups_back && recording_lower_flag(set) == 0 && sync_directories(syncer) == 0;
    const bool recorded = set->record.record.name != NULL || whole;
    for (size_t i = 0; i < set->count; i++) {
        struct update *update = set->updates[i];
        update->recovery.keeps_evidence = update->state == UPDATE_STUCK || (!ended && recorded);
    }
    recording_clean_up(set);
    (void)!sync_directories(syncer); /* should any of it come back, it finds the target old */
    memory_set_exit_status(whole ? EXIT_FAILED : EXIT_MAYBE_MIXED);
    if (whole)
        verify_after_rollback(set);
}

bool commit_plans_again(struct set *set)
{
    bool again = false;
    for (size_t i = 0; i < set->count; i++) {
        struct update *update = set->updates[i];
        if (update->plan_again && !set->spent) {
            error_clear(&update->target.error);
            again = true;
        }
        update->plan_again = false;
    }
    for (size_t i = 0; again && i < set->count; i++)
        if (set->updates[i]->state == UPDATE_PREPARED ||
            set->updates[i]->state == UPDATE_ROLLED_BACK)
            update_enter(set->updates[i], UPDATE_STAGED);
    return again;
}

static void cleanup(void *set, size_t index)
{
    struct update *update = ((struct set *)set)->updates[index];
    if (update->state == UPDATE_COMMITTED && update->plan.op->cleanup != NULL)
        update->plan.op->cleanup(update);
}

static void sync_one_unchanged(void *updates, size_t index)
{
    struct update *update = ((struct update **)updates)[index];
    if (sync_file(&update->target.context->syncer, update->target.at.fd) < 0)
        error_set_errno(&update->report.late_error, ERROR_SYNC_FAILED, "cannot sync it");
}

/* These files are open already, so unlike new ones they need not be synced a batch at a time. */
static void sync_unchanged(struct set *set)
{
    AUTO_FREE struct update **files = resize(NULL, set->count, sizeof(struct update *));
    size_t count = 0;
    for (size_t i = 0; i < set->count; i++)
        if (set->updates[i]->state == UPDATE_UNCHANGED && conditions_prepare_sync(set->updates[i]))
            files[count++] = set->updates[i];
    thread_share_out(count, DISK_WAITS_PER_THREAD, sync_one_unchanged, files);
}

void commit_finish(struct set *set)
{
    if (set_count_in(set, UPDATE_COMMITTED) > 1)
        thread_share_out(set->count, DISK_WAITS_PER_THREAD, cleanup, set);
    for (size_t i = 0; i < set->count; i++) {
        struct update *update = set->updates[i];
        if (update->state == UPDATE_COMMITTED || update->state == UPDATE_PREDICTED) {
            plan_report_losses(update);
            update->report.attributes = identity_attributes(&update->plan.identity);
        }
    }
    recording_clean_up(set);
    sync_unchanged(set);
    (void)sync_late(set, "its directory");
    /* Until the new content is known to be on disk, an older version may yet be wanted. */
    for (size_t i = 0; i < set->count && set->late_error.code == ERROR_NONE; i++)
        if (set->updates[i]->input.accepted &&
            set->updates[i]->report.late_error.code == ERROR_NONE &&
            set->updates[i]->state != UPDATE_DROPPED)
            recovery_retire_superseded(set->updates[i]);
}
