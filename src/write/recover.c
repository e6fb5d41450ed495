#include "write/recover.h"

#include "base/fd.h"
#include "base/signals.h"
#include "journal/replay.h"
#include "write/warnings.h"

#include <errno.h>
#include <string.h>

void report_recovery(struct update *update, enum warning_code code, const char *noun,
                     const char *path, const char *outcome)
{
    struct target *target = &update->target;
    add_warning(target, code, "%s, by the %s %s: %s",
                target->context->read_only ? "a real run would first deal with an interrupted write"
                                           : "dealt with an interrupted write",
                noun, path, outcome);
    target->recovered = target->request->recovery != RECOVERY_BEFORE_WRITE;
}

static bool stop_for(struct target *target, const struct undo_copy *copy,
                     const struct finding *finding)
{
    struct error *error = &target->error;
    if (finding->objection == NULL) {
        error_set(error, ERROR_NEEDS_RECOVERY, 0,
                  "a write was interrupted, and the file has been edited since: the undo copy %s "
                  "does not explain it",
                  copy->path);
        error_hint(error, "--recover=discard keeps the file as it is, and --recover=force "
                          "restores the content from before that write");
        return false;
    }
    error_set(error, ERROR_NEEDS_RECOVERY, 0, "a write was interrupted: its undo copy %s %s",
              copy->path, finding->objection);
    AUTO_FREE char *owner = user_label(copy->owner);
    if (copy->trusted && copy->fd >= 0 && copy->closed_to_others)
        error_hint(error, "--recover=discard keeps the file as it is");
    else
        error_hint(error, "run --recover as %s%s; or --recover=discard keeps the file as it is",
                   owner, copy->closed_to_others ? ", or --recover=force as root" : "");
    return false;
}

/* Should the copy come back after a power cut, it finds a file that needs nothing. */
static int drop(struct target *target, struct undo_copy *copy)
{
    struct context *context = target->context;
    if (context->read_only)
        return 0;
    if (undo_remove(&context->journal, copy) < 0)
        add_warning(target, WARNING_UNDO_LEFT, "cannot remove the undo copy %s: %s", copy->path,
                    strerror(errno));
    return sync_directories(&context->syncer);
}

static bool conclude(struct update *update, struct undo_copy *copy, enum warning_code code,
                     const char *outcome)
{
    report_recovery(update, code, "undo copy", copy->path, outcome);
    return drop(&update->target, copy) == 0 ||
           fail_errno(&update->target.error,
                      update->target.recovered ? ERROR_SYNC_FAILED : ERROR_IO,
                      "cannot sync the removal of the undo copy");
}

/* Sets `obsolete` if the copy is to wait for the end of the write. */
static bool recover_one(struct update *update, struct undo_copy *copy, bool *obsolete)
{
    static const char *const outcomes[] = {
        [FILE_IS_OLD] = "the old content is whole, and stays",
        [FILE_IS_NEW] = "the new content is whole, and stays",
        [FILE_IS_MIXED] = "the old content is restored",
        [FILE_IS_EDITED] = "the old content is restored over a later edit",
    };
    struct target *target = &update->target;
    const struct write_request *request = target->request;
    const bool forcing = request->recovery == RECOVERY_FORCE;
    if (request->recovery == RECOVERY_DISCARD)
        return conclude(update, copy, WARNING_RECOVERED,
                        "the copy is discarded, and the file kept as it is");

    struct finding finding;
    if (replay_investigate(&target->at, copy, forcing, &finding) < 0)
        return fail_errno(&target->error, ERROR_NEEDS_RECOVERY,
                          "cannot check it against the undo copy %s", copy->path);
    if (finding.outlived && !target->context->read_only) /* its marker, if it has one */
        (void)RETRY(unlinkat(copy->directory->fd, marker_name(&target->at, copy).text, 0));
    if (finding.outlived)
        return conclude(update, copy, WARNING_UNDO_DROPPED,
                        "the copy is foreign, made for another file that is gone, and is dropped");
    if (finding.cut_since)
        return conclude(update, copy, WARNING_UNDO_DROPPED,
                        "the file has been truncated since, and nothing of that append is left");

    if (finding.objection != NULL || (finding.verdict == FILE_IS_EDITED && !forcing)) {
        *obsolete = request->recovery == RECOVERY_BEFORE_WRITE && !request_builds_on_old(request);
        return *obsolete || stop_for(target, copy, &finding);
    }
    if (!target->context->read_only) {
        struct attributes goal;
        if (replay(&target->context->journal, &target->at, copy, &finding,
                   finding.verdict == FILE_IS_NEW, &goal) < 0)
            return fail_errno(&target->error, ERROR_NEEDS_RECOVERY,
                              "cannot recover it from the undo copy %s", copy->path);
        warn_of_attributes(target, goal, attributes_of(target_node(target)));
    }
    return conclude(update, copy, WARNING_RECOVERED, outcomes[finding.verdict]);
}

bool recover_copies(struct update *update, struct undo_list *copies)
{
    undo_list_release(&update->recovery.obsolete);
    update->recovery.obsolete = *copies;
    *copies = (struct undo_list){0};
    for (size_t i = 0; i < update->recovery.obsolete.count; i++) {
        struct undo_copy *copy = &update->recovery.obsolete.copies[i];
        bool stays = false;
        if (!recover_one(update, copy, &stays))
            return false;
        fd_release(&copy->fd);
        if (!stays)
            undo_copy_release(copy);
    }
    return true;
}

void recover_drop_obsolete(struct update *update)
{
    (void)!entry_remove(&update->target.context->journal,
                        &update->recovery.superseded); /* or a warning follows */
    for (size_t i = 0; i < update->recovery.obsolete.count; i++) {
        struct undo_copy *copy = &update->recovery.obsolete.copies[i];
        /* If the removal does not last, a later run stops and asks, which loses nothing. */
        if (copy->path != NULL && drop(&update->target, copy) == 0)
            add_warning(&update->target, WARNING_UNDO_DROPPED,
                        "the new content supersedes the undo copy %s, which could not be replayed",
                        copy->path);
    }
}
