#include "write/result.h"

#include <stdlib.h>

const char *action_name(enum action action)
{
    static const char *const names[] = {
        [ACTION_NONE] = "none",           [ACTION_CREATED] = "created",
        [ACTION_REPLACED] = "replaced",   [ACTION_APPENDED] = "appended",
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
    };
    return names[code];
}

struct attributes attributes_of(const struct node *node)
{
    return (struct attributes){node->mode & ALLPERMS, node->uid, node->gid};
}

bool attributes_equal(struct attributes a, struct attributes b)
{
    return a.mode == b.mode && a.uid == b.uid && a.gid == b.gid;
}

void write_result_release(struct write_result *result)
{
    for (size_t i = 0; i < result->warning_count; i++)
        free(result->warnings[i].message);
    free(result->warnings);
    free(result->resolved);
    free(result->backup);
    error_clear(&result->error);
}
