#include "write/conditions.h"

#include "fs/copy.h"

#include <errno.h>

bool finish_unchanged(struct job *job, const struct target *target)
{
    struct write_result *result = job->result;
    const struct walk *walk = &target->walk;
    if (result->action == ACTION_NONE)
        result->action = ACTION_UNCHANGED;
    if (target->kind != TARGET_FILE)
        return true;
    result->has_file = true;
    result->file = attributes_of(&walk->target.node);
    if (job->request->dry_run || target->fd < 0)
        return true;

    /* Whoever wrote it may not have synced it. A read-only mount has nothing to sync. */
    if (!walk->target.mount.read_only &&
        (job_sync_file(job, target->fd) < 0 ||
         (!walk->nameless && job_sync_directory(job, walk->directory_fd, target->fd) < 0)))
        return fail_errno(job->error, ERROR_SYNC_FAILED, "cannot sync it");
    result->durable = job_syncs_hold(job);
    return true;
}

static bool check_match(struct job *job, struct target *target)
{
    if (!target_open(job, target, false) || !target_require_readable(job, target, "--if-match"))
        return false;
    struct sha256_ctx hash;
    sha256_init(&hash);
    if (content_hash(target->fd, &hash) < 0)
        return fail_errno(job->error, ERROR_IO, "cannot read it");
    const struct digest actual = digest_of(&hash);
    if (digest_equal(&actual, &job->request->if_match))
        return true;
    job->result->current_sha256 = actual;
    return fail(job->error, ERROR_TARGET_MISMATCH, 0,
                "it does not match --if-match: its digest is %s", actual.hex);
}

bool conditions_check(struct job *job, struct target *target, bool content_too)
{
    const struct write_request *request = job->request;
    const bool has_digest = digest_present(&request->if_match);
    if (target->kind == TARGET_MISSING)
        return (request->existence != EXISTENCE_REQUIRED && !has_digest) ||
               fail(job->error, ERROR_TARGET_MISSING, ENOENT, "refused by %s: it does not exist",
                    has_digest ? "--if-match" : "--must-exist");

    if (request->existence == EXISTENCE_NO_CLOBBER)
        return fail(job->error, ERROR_EXISTS, EEXIST, "refused by --no-clobber: it already exists");
    if (request->existence == EXISTENCE_IF_MISSING) {
        job_note(job, "it exists, so --if-missing leaves it alone");
        return target_open(job, target, false) && finish_unchanged(job, target);
    }
    if (request->append && target->kind == TARGET_OBSTACLE)
        return target_require_readable(job, target, "--append");
    return !has_digest || !content_too || check_match(job, target);
}

static int would_change_nothing(const struct job *job, const struct target *target,
                                const struct stage *stage)
{
    const struct write_request *request = job->request;
    const struct node *file = &target->walk.target.node;
    const bool appends_nothing = request->append && stage->size == 0;
    if (target->kind != TARGET_FILE)
        return appends_nothing && !request->allow_empty;
    if (appends_nothing)
        return true;
    if (!request->if_changed || !target->readable || file->size != stage->size ||
        !attributes_equal(attributes_of(file), job_attributes(job, attributes_of(file))))
        return false;
    return content_equal(target->fd, stage->file.hold, stage->size);
}

bool conditions_check_change(struct job *job, const struct target *target,
                             const struct stage *stage)
{
    const int same = would_change_nothing(job, target, stage);
    if (same <= 0)
        return same == 0 || fail_errno(job->error, ERROR_IO, "cannot compare it with the input");
    job_note(job, "the write would change nothing");
    return finish_unchanged(job, target);
}

bool conditions_digest_result(struct job *job, const struct target *target,
                              const struct stage *stage)
{
    const struct write_request *request = job->request;
    const bool keeps_old = request->append && target->kind == TARGET_FILE;
    const bool has_input_digest = digest_present(&request->input_sha256);
    job->result->sha256 = keeps_old ? (struct digest){0} : request->input_sha256;
    const bool wanted = has_input_digest || digest_present(&request->if_match);
    if (!wanted || digest_present(&job->result->sha256) || (keeps_old && !target->readable))
        return true;

    struct sha256_ctx hash;
    sha256_init(&hash);
    if ((keeps_old && content_hash(target->fd, &hash) < 0) ||
        content_hash(stage->file.hold, &hash) < 0)
        return fail_errno(job->error, ERROR_IO, "cannot work out its new digest");
    job->result->sha256 = digest_of(&hash);
    return true;
}
