#include "write/outcome.h"

#include "base/signals.h"
#include "base/text.h"
#include "write/warnings.h"

static bool has_ended_well(const struct update *update)
{
    return update->state == UPDATE_COMMITTED || update->state == UPDATE_UNCHANGED ||
           update->state == UPDATE_PREDICTED;
}

static void derive_success(const struct set *set, struct update *update,
                           struct write_result *result)
{
    struct target *target = &update->target;
    const struct context *context = set->context;
    const bool unchanged = update->state == UPDATE_UNCHANGED;
    result->action = update->target.recovered ? ACTION_RECOVERED
                     : unchanged              ? ACTION_UNCHANGED
                                              : update->report.action;
    const struct write_request *request = target->request;
    const bool exists = request->change == CHANGE_CONTENT ? target->kind == TARGET_FILE
                                                          : target->kind != TARGET_MISSING;
    result->has_file =
        unchanged ? exists : target->kind != TARGET_STREAM && !request_removes(request);
    result->file = unchanged ? attributes_of(target_node(target)) : update->report.attributes;
    if (!unchanged) {
        result->choice = update->plan.choice;
        result->backup = TAKE(update->report.backup_path);
    }
    result->sha256 = TAKE(update->report.sha256);

    if (update->report.synced)
        result->error =
            error_copy(update->report.late_error.code != ERROR_NONE ? &update->report.late_error
                                                                    : &set->late_error);
    result->error_is_shared = update->report.late_error.code == ERROR_NONE;
    result->durable = update->report.synced && result->error.code == ERROR_NONE &&
                      !context->read_only && syncs_hold(&context->syncer) &&
                      !target->at.can.ignores_syncs;
    if (update->report.synced && context->syncer.skipped_directory)
        add_warning(target, WARNING_NO_DIRECTORY_SYNC,
                    "this file system cannot sync a directory, so a power cut may undo the write");
}

static void name_denied_user(const struct user *caller, struct error *error)
{
    if (error->errnum != EACCES && error->errnum != EPERM)
        return;
    AUTO_FREE char *name = user_label_in(caller->accounts, caller->uid);
    text_append(&error->message, " (running as %s)", name);
}

static void derive_failure(const struct set *set, struct update *update,
                           struct write_result *result)
{
    struct target *target = &update->target;
    const bool was_spared = set->error.code == ERROR_VERIFICATION_FAILED && !update->report.touched;
    if (target->error.code != ERROR_NONE) {
        result->error = error_copy(&target->error);
    } else if (set->error.code != ERROR_NONE && !was_spared) {
        result->error = error_copy(&set->error);
        result->error_is_shared = update->state != UPDATE_STUCK;
    } else {
        error_set(&result->error, ERROR_ABORTED, 0, "another file of the set has failed");
    }
    name_denied_user(set->context->caller, &result->error);
    result->current_sha256 = TAKE(update->report.current_sha256);
    if (update->target.recovered)
        result->action = ACTION_RECOVERED;

    if (update->state == UPDATE_STUCK) {
        text_append(&result->error.message, "; and cannot bring the old content back: %s",
                    update->report.obstruction);
        result->error.code = ERROR_NEEDS_RECOVERY;
        if (update->report.advice != NULL)
            error_hint(&result->error, "%s", update->report.advice);
    } else if (update->report.touched) {
        result->aftermath = has_warning(target, WARNING_IDENTITY_CHANGED) ||
                                    has_warning(target, WARNING_MODE_BITS_DROPPED)
                                ? AFTERMATH_CONTENT_BACK
                                : AFTERMATH_ROLLED_BACK;
    } else if (update->report.was_read && target_was_altered(target)) {
        result->aftermath = AFTERMATH_ALTERED;
    }
}

/* Whatever a stop signal has made fail on the way, the signal is the cause. */
static void blame_signal(struct write_result *result)
{
    if (result->error.code == ERROR_NEEDS_RECOVERY || result->error.code == ERROR_STREAM_FAILED)
        return;
    error_clear(&result->error);
    (void)check_not_stopped(&result->error);
}

void outcome_derive(struct set *set, bool succeeded, struct write_results *results)
{
    const bool decided = set_count_in(set, UPDATE_COMMITTED) + set_count_in(set, UPDATE_STUCK) > 0;
    results->decided |= decided;
    if (set->count == 0 && !succeeded) {
        const struct write_part *part = &set->order->parts[0];
        results_add(results, (struct write_result){.path = part->target_count > 0
                                                               ? copy_string(part->targets[0])
                                                               : NULL,
                                                   .error = error_copy(&set->error)});
    }
    for (size_t i = 0; i < set->count; i++) {
        struct update *update = set->updates[i];
        struct target *target = &update->target;
        if (update->state == UPDATE_REPEATED)
            continue;
        results_add(results, (struct write_result){.bytes = update->input.size});
        struct write_result *result = &results->members[results->count - 1];
        if (succeeded && has_ended_well(update) && target->error.code == ERROR_NONE)
            derive_success(set, update, result);
        else
            derive_failure(set, update, result);
        results->decided |= update->target.recovered && !set->context->read_only;
        if (signals_pending() != 0 && !results->decided)
            blame_signal(result);

        result->path = copy_string(target->path);
        result->is_directory = target->request->change >= CHANGE_MAKE_DIRECTORY;
        if (target->request->link != NULL)
            result->link = copy_string(target->request->link);
        if (target->at.walk.followed_link)
            result->resolved = copy_string(target->at.walk.target.path);
        result->warnings = target->warnings;
        target->warnings = (struct warnings){0};
        result->diff = update->report.diff;
        update->report.diff = (struct bytes){0};
    }
}
