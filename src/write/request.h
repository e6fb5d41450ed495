/* What a write is asked to do. Built once by src/cli, and never changed. */
#pragma once

#include "access/strategy.h"
#include "access/user.h"
#include "base/digest.h"

enum source {
    SOURCE_STDIN,
    SOURCE_EXEC,
    SOURCE_FILTER,
};

enum recovery {
    RECOVERY_BEFORE_WRITE,
    RECOVERY_ONLY,
    RECOVERY_FORCE,
    RECOVERY_DISCARD,
};

enum existence {
    EXISTENCE_ANY,
    EXISTENCE_IF_MISSING,
    EXISTENCE_NO_CLOBBER,
    EXISTENCE_REQUIRED,
};

enum symlink_policy {
    SYMLINKS_SAFE,
    SYMLINKS_FOLLOW,
    SYMLINKS_REFUSE,
    SYMLINKS_REPLACE,
    SYMLINKS_AS_KERNEL, /* for sponge: whatever open(2) would follow */
};

enum special_policy {
    SPECIAL_REFUSE,
    SPECIAL_REPLACE,
    SPECIAL_WRITE,
};

struct write_request {
    const char *path;
    enum source source;
    char *const *command; /* NULL-terminated */
    enum recovery recovery;
    enum strategy strategy;
    bool append;

    enum existence existence;
    bool if_changed, allow_empty;
    struct digest if_match, input_sha256;
    off_t max_size;
    const char *validate, *verify;

    const char *mode;
    struct owner owner;
    bool parents, force, backup;
    const char *backup_path; /* NULL for TARGET~ */

    enum symlink_policy symlinks;
    enum special_policy special;
    const char *beneath;

    double lock_timeout;
    bool no_lock, no_sync, dry_run;
    bool caller_may_lock; /* scripts guard sponge with flock(1), and cannot say --no-lock */
    bool stdout_is_taken; /* by the report, so it cannot be the target too */
};

#define WRITE_REQUEST_INIT \
    ((struct write_request){.max_size = INT64_MAX, .owner = {NO_UID, NO_GID}, .lock_timeout = 60})

static inline bool request_sets_owner(const struct write_request *request)
{
    return request->owner.uid != NO_UID || request->owner.gid != NO_GID;
}

/* Whether the new content is made from the old. */
static inline bool request_builds_on_old(const struct write_request *request)
{
    return request->source == SOURCE_FILTER || request->append;
}

/* Whether the write would be wrong if somebody changed the target while it runs. */
static inline bool request_depends_on_old(const struct write_request *request)
{
    return request->source == SOURCE_FILTER || digest_present(&request->if_match);
}
