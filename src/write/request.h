/* What a write is asked to do. Built once, and never changed. */
#pragma once

#include "access/strategy.h"
#include "access/viewpoint.h"
#include "base/bytes.h"
#include "base/digest.h"
#include "base/pattern.h"
#include "base/regex.h"

enum change {
    CHANGE_CONTENT,
    CHANGE_LINK,
    CHANGE_REMOVE,
    /* Only --from=DIR asks for these two. */
    CHANGE_MAKE_DIRECTORY,
    CHANGE_REMOVE_DIRECTORY,
};

enum input_kind {
    INPUT_STDIN,
    INPUT_FILE, /* or a directory of them */
    INPUT_EXEC,
    INPUT_FILTER,
    INPUT_BATCH,
};

enum edit_kind {
    EDIT_NONE, /* the input is the whole content */
    EDIT_LINE,
    EDIT_BLOCK,
};

struct edit_request {
    enum edit_kind kind;
    struct regex *pattern; /* of --line, or NULL */
    struct regex *place;   /* of --before or --after, or NULL */
    bool places_after;
    const char *section; /* "" for the part before the first header; NULL for the whole file */
    char *begin, *end;   /* the two lines around a block */
};

struct min_size {
    off_t bytes;
    unsigned percent; /* of the old size */
};

enum recovery {
    RECOVERY_BEFORE_WRITE,
    RECOVERY_ONLY,
    RECOVERY_FORCE,
    RECOVERY_DISCARD,
    RECOVERY_OF_LITTER, /* only what changes no file, for the neighbours of a target */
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

/* All that is asked of one target. */
struct write_request {
    enum change change;
    const char *link; /* the text, for CHANGE_LINK */
    uid_t link_owner; /* if that is written, and --owner names nobody; or NO_UID */

    enum input_kind input;
    const char *from;
    char *const *command; /* NULL-terminated */
    struct bytes content; /* of an entry of a batch */
    struct edit_request edit;

    bool mirrors, dereferences; /* --delete and --dereference */
    struct patterns exclude;

    enum recovery recovery;
    enum strategy strategy;
    bool append;

    enum existence existence;
    bool if_changed, allow_empty, no_pipefail;
    bool compares; /* it matters whether the content changes, though it is written either way */
    struct digest if_match, input_sha256;
    off_t max_size;
    struct min_size min_size;
    const char *validate;

    const char *mode;
    bool mode_of_source; /* --mode=source, which leaves `mode` NULL */
    struct owner owner;
    bool parents, force, backup;
    const char *backup_path; /* NULL for TARGET~ */

    enum symlink_policy symlinks;
    enum special_policy special;
    const char *beneath;

    bool no_lock, diff;
    bool caller_may_lock; /* scripts guard sponge with flock(1), and cannot say --no-lock */
    bool stdout_is_taken; /* by the report, so it cannot be the target too */
};

/* A request for one member of a directory or a batch, with what it points to. */
struct own_request {
    struct write_request request; /* its `content` is owned too */
    char *link, *mode;
};

/* What stands between two --and. */
struct write_part {
    struct write_request request;
    const char **targets;
    size_t target_count;
};

/* All that is asked of one run. */
struct write_order {
    struct viewpoint *viewpoint;
    struct write_part *parts;
    size_t part_count;
    const char *targets_from; /* a list of more targets for the only part */
    bool null_separated;

    const char *verify, *on_rollback;
    bool must_change, keep_going, no_sync, dry_run;
    size_t jobs;
    double lock_timeout;
};

#define WRITE_ORDER_INIT ((struct write_order){.jobs = 1, .lock_timeout = 60})
#define WRITE_REQUEST_INIT \
    ((struct write_request){.link_owner = NO_UID, .max_size = INT64_MAX, .owner = {NO_UID, NO_GID}})

static inline bool request_removes(const struct write_request *request)
{
    return request->change == CHANGE_REMOVE || request->change == CHANGE_REMOVE_DIRECTORY;
}

/* Whether a link at the end of the path is the target, as opposed to what it leads to. */
static inline bool request_keeps_last_link(const struct write_request *request)
{
    return request->mirrors || request->change == CHANGE_LINK || request_removes(request) ||
           (request->change == CHANGE_CONTENT &&
            (request->symlinks == SYMLINKS_REFUSE || request->symlinks == SYMLINKS_REPLACE));
}

static inline bool request_sets_mode(const struct write_request *request)
{
    return request->mode != NULL || request->mode_of_source;
}

static inline bool request_sets_owner(const struct write_request *request)
{
    return request->owner.uid != NO_UID || request->owner.gid != NO_GID;
}

/* Whether the new content is made by reading the old. */
static inline bool request_rewrites_old(const struct write_request *request)
{
    return request->input == INPUT_FILTER || request->edit.kind != EDIT_NONE;
}

static inline bool request_builds_on_old(const struct write_request *request)
{
    return request_rewrites_old(request) || request->append;
}

/* Whether nothing of what the target holds matters, so that even a torn file can be written. */
static inline bool request_replaces_whole(const struct write_request *request)
{
    return request->recovery == RECOVERY_BEFORE_WRITE && request->change == CHANGE_CONTENT &&
           !request_builds_on_old(request) && request->existence != EXISTENCE_IF_MISSING &&
           request->existence != EXISTENCE_NO_CLOBBER;
}

/* Whether the write would be wrong if somebody changed the target while it runs. */
static inline bool request_depends_on_old(const struct write_request *request)
{
    return request_rewrites_old(request) || digest_present(&request->if_match);
}

static inline bool request_reports_digest(const struct write_request *request)
{
    return digest_present(&request->input_sha256) || digest_present(&request->if_match) ||
           request->input == INPUT_BATCH;
}

/* A copy of `part` that asks for `change`, without the options that have no meaning for that. */
MUST_USE struct own_request *request_derive(const struct write_request *part, enum change change);
/* Accepts NULL. */
void own_request_free(struct own_request **own);
