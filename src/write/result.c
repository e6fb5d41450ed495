#include "write/result.h"

#include <stdlib.h>

const char *action_name(enum action action)
{
    static const char *const names[] = {
        [ACTION_NONE] = "none",           [ACTION_CREATED] = "created",
        [ACTION_REPLACED] = "replaced",   [ACTION_APPENDED] = "appended",
        [ACTION_LINKED] = "linked",       [ACTION_REMOVED] = "removed",
        [ACTION_UNCHANGED] = "unchanged", [ACTION_RECOVERED] = "recovered",
    };
    return names[action];
}

const char *warning_name(enum warning_code code)
{
    static const char *const names[] = {
        [WARNING_IDENTITY_CHANGED] = "identity_changed",
        [WARNING_CAPABILITIES_DROPPED] = "capabilities_dropped",
        [WARNING_MODE_BITS_DROPPED] = "mode_bits_dropped",
        [WARNING_NOT_RECOVERABLE] = "not_recoverable",
        [WARNING_RECOVERED] = "recovered",
        [WARNING_UNDO_DROPPED] = "undo_dropped",
        [WARNING_UNDO_LEFT] = "undo_left",
        [WARNING_NO_LOCK] = "no_lock",
        [WARNING_NO_DIRECTORY_SYNC] = "no_directory_sync",
        [WARNING_LOCAL_LOCK] = "local_lock",
        [WARNING_DISCARDED] = "discarded",
        [WARNING_SCRIPT_RUNNING] = "script_running",
        [WARNING_ON_ROLLBACK_FAILED] = "on_rollback_failed",
        [WARNING_DIRECTORY_STAYS] = "directory_stays",
    };
    return names[code];
}

void warnings_move(struct warnings *to, struct warnings *from)
{
    for (size_t i = 0; i < from->count; i++) {
        to->items = grow(to->items, to->count, sizeof *to->items);
        to->items[to->count++] = from->items[i];
    }
    from->count = 0;
}

void warnings_release(struct warnings *warnings)
{
    for (size_t i = 0; i < warnings->count; i++)
        free(warnings->items[i].message);
    free(warnings->items);
    *warnings = (struct warnings){0};
}

void results_add(struct write_results *results, struct write_result result)
{
    results->members = grow(results->members, results->count, sizeof result);
    results->members[results->count++] = result;
}

void write_results_release(struct write_results *results)
{
    for (size_t i = 0; i < results->count; i++) {
        struct write_result *result = &results->members[i];
        free(result->path);
        free(result->resolved);
        free(result->link);
        free(result->backup);
        free(result->sha256);
        bytes_release(&result->diff);
        free(result->current_sha256);
        warnings_release(&result->warnings);
        error_clear(&result->error);
    }
    free(results->members);
    *results = (struct write_results){0};
}
