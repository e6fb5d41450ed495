#include "write/recover.h"

#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "write/restore.h"

#include <linux/capability.h>

enum {
    DYING_POLLS = 20,
    DYING_POLL_MILLISECONDS = 5
};

/* What a copy says about the file. */
struct finding {
    struct undo_header header;
    enum undo_verdict verdict;
    const char *objection; /* why the copy must not be replayed, or NULL */
    bool outlived;         /* it is for an earlier file that had this inode number */
};

static const char *const flaws[] = {
    [UNDO_NOT_A_COPY] = "is foreign or damaged: it does not begin as an undo copy does",
    [UNDO_NEWER_VERSION] = "was made by a newer version of safewrite",
    [UNDO_CUT_SHORT] = "is cut short",
    [UNDO_DAMAGED] = "is damaged",
};

static int investigate(const struct target *target, const struct undo_copy *copy,
                       struct finding *finding)
{
    *finding = (struct finding){.verdict = FILE_IS_EDITED};
    if (!copy->replayable || !target->readable) {
        finding->objection = copy->replayable ? "cannot be compared with a file that is unreadable"
                                              : "is another user's to replay";
        return 0;
    }

    int validity = undo_read_header(copy->fd, &finding->header);
    if (validity == UNDO_VALID)
        validity = undo_check_body(copy->fd, &finding->header);
    if (validity < 0)
        return -1;
    finding->objection = flaws[validity];
    if (validity != UNDO_VALID)
        return 0;

    const int verdict = undo_judge(copy->fd, &finding->header, target->fd);
    if (verdict < 0)
        return -1;
    finding->verdict = (enum undo_verdict)verdict;
    const struct undo_binding actual = undo_binding_of(target->fd, &target->walk.target.node);
    if (!undo_binding_matches(finding->header.binding, actual)) {
        finding->objection = "is foreign: it was made for another file";
        /* If it explains this file all the same, it is too likely to matter to be thrown away. */
        finding->outlived =
            finding->header.binding.inode == actual.inode && verdict != FILE_IS_MIXED;
    }
    return 0;
}

/*
 * Whoever can write a directory can rename somebody else's file to a copy's name. So a copy that is
 * not authentic changes no owner, and one of an append, which proves little knowledge of the file,
 * no mode either. Setuid and setgid come back only where writing is what must have cleared them,
 * and nobody else can have had a hand in the content.
 */
static void limit_trust(const struct job *job, const struct undo_copy *copy, struct attributes now,
                        struct undo_header *header)
{
    const bool cleared_by_write = !user_has_capability(&job->caller, CAP_FSETID) ||
                                  !attributes_equal(header->before, header->after);
    const bool shared = (header->before.mode | header->after.mode) & (S_IWGRP | S_IWOTH);
    const mode_t forbidden =
        !copy->authentic || !cleared_by_write || shared ? SETID_BITS & ~now.mode : 0;
    header->before.mode &= ~forbidden;
    header->after.mode &= ~forbidden;
    if (!copy->authentic &&
        (header->kind == UNDO_APPEND || header->before.uid != header->after.uid ||
         header->before.gid != header->after.gid || header->before.uid != now.uid ||
         header->before.gid != now.gid))
        header->before = header->after = now;
}

static int settle(struct job *job, struct target *target, const struct undo_copy *copy,
                  struct finding *finding)
{
    struct undo_header *header = &finding->header;
    const struct attributes *goal =
        finding->verdict == FILE_IS_NEW ? &header->after : &header->before;
    const struct attributes recorded = *goal;
    const bool rewrites = finding->verdict == FILE_IS_MIXED || finding->verdict == FILE_IS_EDITED;

    /* A privileged write would keep these bits, on content that may be anybody's. */
    struct attributes now = attributes_of(&target->walk.target.node);
    if (rewrites && !copy->authentic && (now.mode & SETID_BITS)) {
        now.mode &= ~SETID_BITS;
        if (RETRY(fchmod(target->fd, now.mode)) < 0 &&
            user_has_capability(&job->caller, CAP_FSETID))
            return -1;
    }
    limit_trust(job, copy, now, header);

    AUTO_CLOSE int fd = rewrites ? restore_open(target) : -1;
    if (rewrites && (fd < 0 || restore_content(copy->fd, header, target, fd) < 0))
        return -1;
    /* The dead run may not have got as far as a sync, so even a whole file needs one. */
    struct node after;
    if (job_sync_file(job, target->fd) < 0 || restore_attributes(target->fd, header, *goal) < 0 ||
        job_sync_file(job, target->fd) < 0 || node_of(target->fd, &after) < 0)
        return -1;
    job_warn_of_attributes(job, recorded, attributes_of(&after));
    return fd >= 0 ? fd_close(&fd) : 0;
}

static bool stop_for(struct job *job, const struct undo_copy *copy, const struct finding *finding)
{
    if (finding->objection == NULL) {
        error_set(job->error, ERROR_NEEDS_RECOVERY, 0,
                  "a write was interrupted, and the file has been edited since: the undo copy %s "
                  "does not explain it",
                  copy->path);
        error_hint(job->error, "--recover=discard keeps the file as it is, and --recover=force "
                               "restores the content from before that write");
        return false;
    }
    AUTO_FREE char *owner = user_label(copy->owner);
    error_set(job->error, ERROR_NEEDS_RECOVERY, 0, "a write was interrupted: its undo copy %s %s",
              copy->path, finding->objection);
    error_hint(job->error, "%s%s%s--recover=discard keeps the file as it is",
               copy->replayable ? "" : "run --recover as ", copy->replayable ? "" : owner,
               copy->replayable ? "" : "; or ");
    return false;
}

static bool conclude(struct job *job, const struct undo_copy *copy, enum warning_code code,
                     const char *outcome)
{
    const bool dry_run = job->request->dry_run;
    job_warn(job, code, "%s, by the undo copy %s: %s",
             dry_run ? "a real run would first deal with an interrupted write"
                     : "dealt with an interrupted write",
             copy->path, outcome);
    if (job->request->recovery != RECOVERY_BEFORE_WRITE) {
        job->result->action = ACTION_RECOVERED;
        job->result->committed = !dry_run;
    }
    /* Should the copy come back after a power cut, it finds a file that needs nothing. */
    return dry_run || undo_drop(job, copy) == 0 ||
           fail_errno(job->error,
                      job->result->action == ACTION_RECOVERED ? ERROR_SYNC_FAILED : ERROR_IO,
                      "cannot sync the removal of the undo copy");
}

/* Sets `obsolete` if the copy is to wait for the end of the write. */
static bool recover_one(struct job *job, struct target *target, const struct undo_copy *copy,
                        bool *obsolete)
{
    static const char *const outcomes[] = {
        [FILE_IS_OLD] = "the old content is whole, and stays",
        [FILE_IS_NEW] = "the new content is whole, and stays",
        [FILE_IS_MIXED] = "the old content is restored",
        [FILE_IS_EDITED] = "the old content is restored over a later edit",
    };
    const struct write_request *request = job->request;
    if (request->recovery == RECOVERY_DISCARD)
        return conclude(job, copy, WARNING_RECOVERED,
                        "the copy is discarded, and the file kept as it is");

    struct finding finding;
    if (investigate(target, copy, &finding) < 0)
        return fail_errno(job->error, ERROR_NEEDS_RECOVERY,
                          "cannot check it against the undo copy %s", copy->path);
    if (finding.outlived)
        return conclude(job, copy, WARNING_UNDO_DROPPED,
                        "the copy is foreign, made for another file that is gone, and is dropped");

    if (finding.objection != NULL ||
        (finding.verdict == FILE_IS_EDITED && request->recovery != RECOVERY_FORCE)) {
        *obsolete = request->recovery == RECOVERY_BEFORE_WRITE && !request_builds_on_old(request);
        return *obsolete || stop_for(job, copy, &finding);
    }
    if (!request->dry_run && settle(job, target, copy, &finding) < 0)
        return fail_errno(job->error, ERROR_NEEDS_RECOVERY,
                          "cannot recover it from the undo copy %s", copy->path);
    return conclude(job, copy, WARNING_RECOVERED, outcomes[finding.verdict]);
}

bool recover(struct job *job, struct target *target, struct undo_list *obsolete)
{
    if (target->kind != TARGET_FILE)
        return true;
    /* A run that has just been killed may let go of the target a moment before its copy. */
    unsigned polls = 0;
    for (;; polls++) {
        if (undo_find(&job->caller, &target->walk, obsolete) < 0)
            return fail_errno(job->error, ERROR_IO, "cannot look for an undo copy");
        if (!obsolete->any_live || job->request->no_lock)
            break;
        if (polls == DYING_POLLS)
            return job_look_again(job, "another run is writing it in place without the lock");
        nap_milliseconds(DYING_POLL_MILLISECONDS);
    }
    for (size_t i = 0; i < obsolete->count; i++) {
        bool stays = false;
        if (!recover_one(job, target, &obsolete->copies[i], &stays))
            return false;
        if (!stays)
            undo_copy_release(&obsolete->copies[i]);
    }
    return (obsolete->count == 0 && polls == 0) ||
           node_of(target->walk.fd, &target->walk.target.node) == 0 ||
           fail_errno(job->error, ERROR_IO, "cannot examine it");
}

void recover_drop_obsolete(struct job *job, const struct undo_list *obsolete)
{
    for (size_t i = 0; i < obsolete->count; i++) {
        const struct undo_copy *copy = &obsolete->copies[i];
        /* If the removal does not last, a later run stops and asks, which loses nothing. */
        if (copy->path != NULL && (job->request->dry_run || undo_drop(job, copy) == 0))
            job_warn(job, WARNING_UNDO_DROPPED,
                     "the new content supersedes the undo copy %s, which could not be replayed",
                     copy->path);
    }
}
