#include "write/conditions.h"

#include "base/fd.h"
#include "fs/copy.h"
#include "write/content/source.h"
#include "write/examine.h"
#include "write/lock.h"
#include "write/names.h"
#include "write/op/op.h"
#include "write/permission.h"
#include "write/warnings.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static bool digest_target(struct target *target, struct digest *digest)
{
    struct running_hash hash = running_hash_new();
    if (content_hash(target->at.fd, &hash, INT64_MAX) < 0)
        return fail_errno(&target->error, ERROR_IO, "cannot read it");
    *digest = digest_of(&hash.state);
    return true;
}

/* A batch gives the digest of every file, ready for the next condition. */
static bool leave_alone(struct update *update)
{
    struct target *target = &update->target;
    struct digest digest;
    note(target, "it exists, so --if-missing leaves it alone");
    if (target->request->input == INPUT_BATCH && target->at.readable) {
        if (!digest_target(target, &digest))
            return false;
        free(update->report.sha256);
        update->report.sha256 = copy_string(digest.hex);
    }
    update_enter(update, UPDATE_UNCHANGED);
    return true;
}

static bool check_match(struct update *update)
{
    struct target *target = &update->target;
    struct digest actual;
    if (!permission_check_readable(target, "--if-match") || !digest_target(target, &actual))
        return false;
    if (digest_equal(&actual, &target->request->if_match))
        return true;
    update->report.current_sha256 = copy_string(actual.hex);
    return fail(&target->error, ERROR_TARGET_MISMATCH, 0,
                "it does not match --if-match: its digest is %s", actual.hex);
}

static bool fail_stale(struct target *target)
{
    error_set(
        &target->error, ERROR_TARGET_CHANGED, 0,
        "it was torn and has just been restored, and the input may have been made from the mix");
    error_hint(&target->error, "run the command again; with --if-match it would go ahead");
    return false;
}

static bool check_target(struct update *update)
{
    struct target *target = &update->target;
    const struct write_request *request = target->request;
    const bool has_digest = digest_present(&request->if_match);
    const bool ignores_input =
        target->kind != TARGET_MISSING &&
        (request->existence == EXISTENCE_IF_MISSING || request->existence == EXISTENCE_NO_CLOBBER);
    if (update->input.may_be_stale && !has_digest && !ignores_input)
        return fail_stale(target);
    if (target->kind == TARGET_MISSING) {
        const char *option = target_needed_by(target);
        AUTO_FREE char *why = option != NULL ? target_explain_missing(target) : NULL;
        return option == NULL ||
               fail(&target->error, ERROR_TARGET_MISSING, ENOENT, "refused by %s: %s", option, why);
    }

    if (request->existence == EXISTENCE_NO_CLOBBER)
        return fail(&target->error, ERROR_EXISTS, EEXIST,
                    "refused by --no-clobber: it already exists");
    if (request->existence == EXISTENCE_IF_MISSING)
        return leave_alone(update);
    if (request->append && target->kind == TARGET_OBSTACLE)
        return permission_check_readable(target, "--append");
    return !has_digest || check_match(update);
}

bool conditions_would_end(struct update *update)
{
    struct target *target = &update->target;
    const bool reads = digest_present(&target->request->if_match);
    if (target->request->existence == EXISTENCE_ANY && !reads)
        return false;
    if (target->request->existence == EXISTENCE_IF_MISSING)
        return target->kind != TARGET_MISSING;
    const bool ends = target->kind == TARGET_STREAM || (reads && !target_open(target, false)) ||
                      !check_target(update);
    location_close(&target->at);
    target->moved = NULL;
    error_clear(&target->error);
    free(TAKE(update->report.current_sha256));
    return ends;
}

/* That is how a unit or a log is masked, and whoever writes it means the content to be kept. */
static bool check_not_masked(struct target *target)
{
    const struct walk *walk = &target->at.walk;
    if (target->descriptor >= 0 || !walk->followed_link ||
        strcmp(walk->target.path, "/dev/null") != 0)
        return true;
    if (target->request->special == SPECIAL_WRITE) {
        add_warning(target, WARNING_DISCARDED,
                    "it is a link to /dev/null, so the content goes nowhere");
        return true;
    }
    error_set(&target->error, ERROR_NOT_REGULAR, 0, "refused: it is a link to /dev/null");
    error_hint(
        &target->error,
        "--symlinks=replace puts a file in its place, and --special=write discards the input");
    return false;
}

static bool check_target_and_permission(struct update *update, bool conclusive)
{
    struct target *target = &update->target;
    const bool is_stream = target->kind == TARGET_STREAM;
    if ((is_stream && !stream_check_request(update)) || (conclusive && !check_target(update)))
        return false;
    if (target->request->change != CHANGE_CONTENT && update->state != UPDATE_UNCHANGED)
        return names_check_target(update);
    /* With --if-changed, a file that may not be written may yet need no writing. */
    if (update->state == UPDATE_UNCHANGED ||
        (target->request->if_changed && target->kind == TARGET_FILE))
        return true;
    return is_stream ? check_not_masked(target) && permission_check_stream(target)
                     : permission_check(target);
}

bool conditions_check_before_input(struct update *update)
{
    const bool makes_directories = update->target.at.walk.end == WALK_PARENT_MISSING;
    return update->input.stage.complete ||
           (update->input.source->needs_lock && !makes_directories && !update->target.lock.taken) ||
           update->recovery.deferred ||
           check_target_and_permission(update, update->target.lock.taken || makes_directories);
}

bool conditions_check_under_lock(struct update *update)
{
    const struct write_request *request = update->target.request;
    const bool asks_to_rename =
        request->strategy == STRATEGY_ATOMIC || request->strategy == STRATEGY_RENAME;
    if (request_depends_on_old(request) || (request->append && asks_to_rename))
        target_remember_content(&update->target);
    return check_target_and_permission(update, true) &&
           (update->state == UPDATE_UNCHANGED || lock_check_strength(&update->target));
}

static int digest_after_append(struct update *update, struct digest *digest)
{
    struct running_hash hash = running_hash_new();
    if (content_hash(update->target.at.fd, &hash, INT64_MAX) < 0)
        return -1;
    hash.offset = 0;
    if (content_hash(stage_reader(update_content(update)), &hash, INT64_MAX) < 0)
        return -1;
    *digest = digest_of(&hash.state);
    return 0;
}

static bool digest_result(struct update *update)
{
    struct target *target = &update->target;
    const struct write_request *request = target->request;
    const bool keeps_old = request->append && target->kind == TARGET_FILE;
    free(TAKE(update->report.sha256));
    if (!request_reports_digest(request) || (keeps_old && !target->at.readable))
        return true;

    struct digest digest;
    if ((keeps_old ? digest_after_append(update, &digest)
                   : stage_digest(update_content(update), &digest)) < 0)
        return fail_errno(&target->error, ERROR_IO, "cannot work out its new digest");
    update->report.sha256 = copy_string(digest.hex);
    return true;
}

static bool adds_nothing(struct update *update)
{
    const struct target *target = &update->target;
    return target->request->append && update->input.stage.size == 0 &&
           (target->kind != TARGET_MISSING || !target->request->allow_empty);
}

/* Without --allow-empty, empty input gets this far only where it changes no content. */
static bool skips_identical(struct update *update)
{
    const struct write_request *request = update->target.request;
    return request->if_changed || (update->input.stage.size == 0 && !request->allow_empty);
}

static int is_identical(struct update *update)
{
    const struct target *target = &update->target;
    struct stage *stage = update_content(update);
    const struct attributes now = attributes_of(target_node(target));
    if (adds_nothing(update))
        return true;
    if (target->kind != TARGET_FILE || target->request->append || !target->at.readable ||
        target_node(target)->size != stage->size ||
        !attributes_equal(now, target_attributes(target, now)))
        return false;
    if (!skips_identical(update) && !target->request->compares && !target->request->diff)
        return false;
    return content_equal(target->at.fd, stage_reader(stage), stage->size);
}

bool conditions_compare(struct update *update)
{
    struct target *target = &update->target;
    if (target->request->change != CHANGE_CONTENT)
        return true;
    if (target->request->compares && target->kind == TARGET_FILE && !target->request->append &&
        !permission_check_readable(target, "--must-change"))
        return false;
    const int identical = is_identical(update);
    update->input.identical = identical > 0;
    return identical < 0
               ? fail_errno(&update->target.error, ERROR_IO, "cannot compare it with the input")
               : digest_result(update);
}

static bool check_size(struct update *update)
{
    struct target *target = &update->target;
    const struct min_size least = target->request->min_size;
    const off_t size = update_final_size(update);
    const off_t old = target->kind == TARGET_FILE ? target_node(target)->size : 0;
    if (size < least.bytes)
        return fail(&target->error, ERROR_TOO_SMALL, 0,
                    "it would be too small: %jd bytes, where --min-size asks for %jd",
                    (intmax_t)size, (intmax_t)least.bytes);
    return (long double)size * 100 >= (long double)old * least.percent ||
           fail(&target->error, ERROR_TOO_SMALL, 0,
                "it would be too small: %jd bytes, where --min-size asks for %u%% of %jd",
                (intmax_t)size, least.percent, (intmax_t)old);
}

bool conditions_check_content(struct update *update)
{
    struct target *target = &update->target;
    if (target->request->change != CHANGE_CONTENT)
        return true;
    if (!source_check_empty(update) || !check_size(update))
        return false;
    update->input.accepted = true;
    if (update->input.identical && (skips_identical(update) || adds_nothing(update))) {
        note(target, "the write would change nothing");
        if (update_content(update)->parks)
            stage_release(update_content(update));
        update_enter(update, UPDATE_UNCHANGED);
        return true;
    }
    return !target->request->if_changed || target->kind != TARGET_FILE || permission_check(target);
}

bool conditions_prepare_sync(struct update *update)
{
    struct target *target = &update->target;
    struct location *at = &target->at;
    struct syncer *syncer = &target->context->syncer;
    const bool is_name = target->request->change != CHANGE_CONTENT;
    if (target->context->read_only || syncer->off ||
        (!is_name && (target->kind != TARGET_FILE || location_open(at, false) < 0 || at->fd < 0)))
        return false;
    update->report.synced = true;
    if (at->walk.target.mount.read_only || (is_name && walk_directory(&at->walk)->mount.read_only))
        return false;

    if (!at->walk.nameless)
        sync_directory_later(syncer, at->directory, at->fd);
    return !is_name;
}
