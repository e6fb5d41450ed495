/*
 * Overwriting and appending in the target's own inode:
 *
 *     save the undo copy; reserve, narrow the mode, mark, write, cut, widen the mode, sync, close
 *
 * If the way back fails too, or the process dies, the undo copy stays for the next run to recover
 * from. The file is never shorter than both its old and new content.
 */
#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "fs/append.h"
#include "fs/copy.h"
#include "journal/replay.h"
#include "journal/restore.h"
#include "journal/saved.h"
#include "write/examine.h"
#include "write/op/op.h"
#include "write/permission.h"
#include "write/warnings.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/xattr.h>

struct in_place {
    int fd; /* for writing */
    struct node before;
    struct undo_copy undo;
    struct appendix appended;
    struct mark earlier_mark; /* of a torn file that this write supersedes */
    bool marked;
    bool unmarked; /* and that may not be on disk yet */
    bool begun;    /* the attributes, at least, may have changed */
};

static bool open_for_writing(struct target *target, struct in_place *work)
{
    if (work->fd < 0)
        work->fd = walk_open(&target->at.walk,
                             O_WRONLY | O_NONBLOCK | (target->request->append ? O_APPEND : 0));
    if (work->fd >= 0)
        return true;
    if (errno == ESTALE)
        return target_moved(target, "the name holds another file");
    return errno_is_refusal(errno)
               ? fail_denied(target, target->path, OPERATION_WRITE)
               : fail_system(&target->error, ERROR_IO, "cannot open it for writing");
}

static bool can_save_old(struct target *target)
{
    if (!target->at.readable)
        add_warning(target, WARNING_NOT_RECOVERABLE,
                    "the old content cannot be read, so a failure may leave a mix of old and new");
    return target->at.readable;
}

static bool save_undo_copy(struct update *update, struct in_place *work)
{
    struct target *target = &update->target;
    const int input = stage_reader(update_content(update));
    if (input < 0 || undo_save(&target->context->journal, &target->at, input, &work->undo) < 0) {
        const int errnum = errno;
        struct node now;
        if (errnum == ENODATA ||
            (node_of(target->at.fd, &now) == 0 && now.size < work->before.size))
            return target_moved(target, "it was truncated without the lock");
        errno = errnum;
        return fail_system(&target->error, ERROR_IO, "cannot save an undo copy");
    }
    if (work->undo.path == NULL)
        add_warning(target, WARNING_NOT_RECOVERABLE,
                    "no directory takes an undo copy, so a kill or power cut may leave a mix of "
                    "old and new content");
    else if (work->undo.directory->can.in_memory && location_node(&target->at)->encrypted)
        add_warning(target, WARNING_NOT_RECOVERABLE,
                    "no encrypted directory takes an undo copy, so a power cut may leave a mix of "
                    "old and new content");
    else
        note(target, "saved the undo copy %s", work->undo.path);
    return true;
}

static void park(const struct update *update, struct in_place *work)
{
    if (!update->target.context->several)
        return;
    fd_release(&work->fd);
    if (work->undo.path != NULL)
        fd_release(&work->undo.fd);
}

static bool prepare(struct update *update)
{
    struct target *target = &update->target;
    const struct in_place empty = {.fd = -1, .undo = UNDO_COPY_INIT};
    struct in_place *work = update->plan.work = copy_bytes(&empty, sizeof empty);
    /* In a set it would have to be closed again, which tells watchers of a write. */
    if (!update_confirm_plan(update) ||
        (!target->context->several && !open_for_writing(target, work)))
        return false;
    if (node_of(work->fd >= 0 ? work->fd : location_handle(&target->at), &work->before) < 0)
        return fail_errno(&target->error, ERROR_IO, "cannot examine it");

    const bool appending = target->request->append;
    work->undo.header = (struct undo_header){
        .kind = appending ? UNDO_APPEND : UNDO_OVERWRITE,
        .partial = !update->verified, /* a script may change any part of the file */
        .old_size = work->before.size,
        .new_size = update_content(update)->size + (appending ? work->before.size : 0),
        .before = attributes_of(&work->before),
        .after = target_attributes(target, attributes_of(&work->before)),
    };
    if (!can_save_old(target))
        work->undo.header.partial = false;
    else if (!save_undo_copy(update, work))
        return false;
    park(update, work);
    return true;
}

static bool fail_writing(struct target *target, enum error_code code, const char *what)
{
    return fail_errno(&target->error, errno_is_no_space(errno) ? ERROR_NO_SPACE : code, "cannot %s",
                      what);
}

static bool check_stage(struct update *update)
{
    return stage_check_intact(update_content(update), &update->target.context->syncer) == 0 ||
           fail_writing(&update->target, ERROR_INPLACE_WRITE_FAILED, "keep the staged input");
}

/* While a large copy was saved, a program that does not lock may have been at work. */
static bool confirm(struct update *update)
{
    struct target *target = &update->target;
    const struct in_place *work = update->plan.work;
    struct node now;
    if (!check_stage(update) || !update_confirm_kept(update, work->undo.directory, work->undo.name))
        return false;
    if (!request_depends_on_old(target->request) && !work->undo.header.partial)
        return true;
    if (node_of(location_handle(&target->at), &now) < 0)
        return fail_errno(&target->error, ERROR_IO, "cannot examine it");
    return node_untouched(&work->before, &now) ||
           target_moved(target, "it was modified without the lock");
}

static bool changes_mode(const struct undo_header *header)
{
    return header->after.mode != header->before.mode ||
           mode_while_writing(header) != header->before.mode;
}

static bool restrict_access(struct target *target, const struct in_place *work)
{
    const struct undo_header *header = &work->undo.header;
    struct node now;
    /* Made even if it narrows nothing: a mode that we may not set must stop us now, not later. */
    if (changes_mode(header)) {
        const mode_t narrow = mode_while_writing(header);
        if (RETRY(fchmod(work->fd, narrow)) < 0 || node_of(work->fd, &now) < 0)
            return fail_system(&target->error, ERROR_IO, "cannot set the mode");
        /* Some file systems accept a chmod and do nothing. */
        if ((now.mode & ACCESSPERMS & ~narrow) && !target_check_requested(target, ASPECT_MODE))
            return false;
    }
    if (header->after.uid == header->before.uid && header->after.gid == header->before.gid)
        return true;

    const struct owner owner = target->request->owner;
    if (RETRY(fchown(work->fd, owner.uid, owner.gid)) == 0 && node_of(work->fd, &now) == 0) {
        if (now.uid == header->after.uid && now.gid == header->after.gid)
            return true;
        errno = EPERM;
    }
    return fail_system(&target->error, errno == EINVAL ? ERROR_PERMISSION_DENIED : ERROR_IO,
                       "cannot set the owner");
}

static bool set_mark(struct update *update, struct in_place *work)
{
    struct target *target = &update->target;
    if (update->recovery.supersedes)
        (void)!mark_read(target->at.fd, &work->earlier_mark);
    const int marked = undo_mark_file(&target->context->syncer, &work->undo, work->fd,
                                      update->plan.obstacles.mounted);
    work->marked = marked != 0;
    return marked >= 0 || fail_writing(target, ERROR_INPLACE_WRITE_FAILED, "sync it");
}

/* For a file that is whole and on disk. */
static void clear_mark(struct in_place *work, int fd)
{
    if (work->marked && fd >= 0)
        work->unmarked = mark_clear(fd);
    work->marked = false;
}

/* Writing clears setuid and setgid, unless the writer is privileged. */
static bool open_access(struct update *update, struct in_place *work)
{
    struct target *target = &update->target;
    const struct undo_header *header = &work->undo.header;
    struct node now;
    if (node_of(work->fd, &now) < 0)
        return fail_writing(target, ERROR_INPLACE_WRITE_FAILED, "examine it");

    struct attributes wanted = attributes_of(&now);
    wanted.mode =
        changes_mode(header) ? header->after.mode : wanted.mode | (header->after.mode & SETID_BITS);
    if ((now.mode & ALLPERMS) != wanted.mode) {
        /* Or a power cut could leave old blocks under the wider mode. */
        if (sync_file(&target->context->syncer, work->fd) < 0)
            return fail_writing(target, ERROR_INPLACE_WRITE_FAILED, "sync it");
        clear_mark(work, work->fd); /* it has a checksum of the old content */
        if ((RETRY(fchmod(work->fd, wanted.mode)) < 0 && !errno_is_refusal(errno)) ||
            node_of(work->fd, &now) < 0)
            return fail_system(&target->error, ERROR_IO, "cannot set the mode");
        errno = EPERM;
        if ((now.mode ^ wanted.mode) & ACCESSPERMS)
            return fail_system(&target->error, ERROR_IO, "cannot set the mode");
        warn_of_attributes(target, NULL, wanted, attributes_of(&now));
    }
    update->plan.identity.mode = now.mode & ALLPERMS;
    return true;
}

/* A piece at a time, so that the disk can flush and the stage can shrink meanwhile. */
static int write_changes(struct update *update, struct in_place *work, const struct copy *content)
{
    enum {
        PIECE = 64 * 1024 * 1024
    };
    const bool partial = work->undo.header.partial;
    AUTO(flusher_release)
    struct flusher flusher = {.fd = partial && content->write_back ? work->fd : -1};
    struct extent change = {0};
    off_t written = 0;
    if (partial && undo_reopen(&work->undo) < 0)
        return -1;
    for (int more; (more = undo_next_change(work->undo.fd, &work->undo.header, content->length,
                                            &change)) != 0;) {
        struct copy piece = *content;
        for (off_t at = change.start; more > 0 && at < change.end; at += piece.length) {
            piece.from_offset = piece.to_offset = at;
            piece.length = partial ? MIN(change.end - at, PIECE) : change.end - at;
            more = copy_exactly(piece) < 0 ? -1 : more;
            if (piece.length == PIECE)
                stage_give_up_part(update_content(update), at, piece.length);
            flusher_offer(&flusher, written += piece.length);
        }
        if (more < 0)
            return -1;
    }
    return flusher_finish(&flusher);
}

static bool overwrite(struct update *update, struct in_place *work, const struct copy *content)
{
    struct target *target = &update->target;
    update->report.touched = true;
    if (write_changes(update, work, content) < 0)
        return fail_writing(target, ERROR_INPLACE_WRITE_FAILED, "write it in place");
    return RETRY(ftruncate(work->fd, content->length)) == 0 ||
           fail_writing(target, ERROR_INPLACE_TRUNCATE_FAILED, "truncate it to its new length");
}

static bool append(struct update *update, struct in_place *work, const struct copy *content)
{
    work->appended.start = work->before.size;
    const int result = append_file(content->from, content->length, work->fd, &work->appended);
    update->report.touched = work->appended.length > 0;
    return result == 0 || fail_writing(&update->target, ERROR_INPLACE_WRITE_FAILED, "append to it");
}

/* Not target_confirm(): a look that fails for another reason says nothing against the write. */
static bool still_named(const struct target *target, const struct in_place *work)
{
    AUTO(walk_release)
    struct walk now = walk_path(target->path, (struct walk_options){.root = target->context->root});
    return now.end == WALK_FAILED
               ? now.errnum != ENOTDIR && now.errnum != ELOOP
               : now.end == WALK_FOUND && node_same(&now.target.node, &work->before);
}

static bool fail_unlinked(struct target *target)
{
    return fail(&target->error, ERROR_TARGET_UNLINKED, 0,
                "it was removed or replaced while it was being written");
}

/* An append to a log that has been rotated since has landed, and a retry would double it. */
static bool has_landed(struct update *update, const struct in_place *work)
{
    struct target *target = &update->target;
    struct node now;
    return still_named(target, work) ||
           (target->request->append && !update->verified &&
            node_of(location_handle(&target->at), &now) == 0 && now.links > 0);
}

static bool apply(struct update *update)
{
    struct target *target = &update->target;
    struct in_place *work = update->plan.work;
    struct stage *stage = update_content(update);
    /* While earlier members were written, the blocks that we mean to leave may have changed. */
    if ((work->undo.header.partial && target->context->several && !confirm(update)) ||
        !open_for_writing(target, work))
        return false;
    work->begun = true;
    const struct copy content = {
        .from = stage_reader(stage),
        .to = work->fd,
        .to_offset = target->request->append ? work->before.size : 0,
        .length = stage->size,
        .overwrites = true,
        .write_back = !target->context->syncer.off,
        .unshared = identity_steers_storage(&update->plan.identity),
    };
    /* Space that is reserved ahead is never compressed. */
    if (content.from < 0 || (!content.unshared && copy_reserve(&content) < 0))
        return fail_writing(target, ERROR_INPLACE_WRITE_FAILED, "reserve the space");
    if (!restrict_access(target, work) || !set_mark(update, work) ||
        !(target->request->append ? append : overwrite)(update, work, &content) ||
        !check_stage(update) || !open_access(update, work))
        return false;
    if (sync_file(&target->context->syncer, work->fd) < 0)
        return fail_writing(target, ERROR_INPLACE_WRITE_FAILED, "sync it");
    if (!update->recorded)
        clear_mark(work, work->fd);
    if (fd_close(&work->fd) < 0)
        return fail_writing(target, ERROR_INPLACE_WRITE_FAILED, "close it");
    park(update, work);

    if (!has_landed(update, work)) {
        work->begun = update->recorded; /* alone, the write stays in the file, wherever that is */
        return fail_unlinked(target);
    }
    /* A program that is open for writing cannot be run, and the queue holds other runs off. */
    if (update->verified && target->lock.queue.held && target->at.can.remote &&
        (update->plan.identity.mode & (S_IXUSR | S_IXGRP | S_IXOTH))) {
        location_close(&target->at);
        (void)!location_refresh(&target->at);
        (void)!location_open(&target->at, true);
    }
    return true;
}

static int obstruct(struct update *update, const char *why)
{
    update->report.obstruction = copy_string(why);
    return -1;
}

static int reopen(struct target *target, struct in_place *work)
{
    if (work->fd < 0)
        work->fd = restore_open(&target->at);
    return work->fd;
}

/* Only a tail that is all ours may go: anything else holds somebody's lines. */
static int undo_append(struct update *update, struct in_place *work)
{
    struct node now;
    if (reopen(&update->target, work) < 0 || node_of(work->fd, &now) < 0)
        return -1;
    if (now.size == work->appended.start + work->appended.length)
        return RETRY(ftruncate(work->fd, work->appended.start));
    if (now.size <= work->appended.start) /* it has been truncated, and our lines went too */
        return 0;
    update->report.advice =
        copy_string("--recover=force cuts the file back to its old length, with what "
                    "was added since, and --recover=discard keeps it as it is");
    return obstruct(update, "something else has written to the file since");
}

/* A copy that was never synced can have lost pages, which would come back as zeros. */
static int undo_overwrite(struct update *update, struct in_place *work)
{
    struct target *target = &update->target;
    if (work->undo.fd < 0 && work->undo.path == NULL)
        return obstruct(update, "it could not be read");
    const int validity =
        undo_reopen(&work->undo) < 0 ? -1 : undo_check_body(work->undo.fd, &work->undo.header);
    if (validity > UNDO_VALID) {
        update->report.advice =
            copy_string("write it anew, or keep it as it is by --recover=discard");
        return obstruct(update, "the undo copy is damaged");
    }
    const int restorable =
        validity < 0 ? -1 : undo_can_restore(work->undo.fd, &work->undo.header, target->at.fd);
    if (restorable == 0) {
        update->report.advice =
            copy_string("write it anew, or keep it as it is by --recover=discard");
        return obstruct(update, "something else has changed blocks that the undo copy leaves out");
    }
    if (restorable < 0 || reopen(target, work) < 0 ||
        restore_access(work->fd, &work->undo.header) < 0)
        return -1;
    work->marked = true;
    if (restore_content(&target->context->syncer, &work->undo, target->at.fd, work->fd) < 0)
        return -1;
    return sync_check_intact(work->undo.fd);
}

/* What cannot be put back here costs no content, so none of it is an error. */
static void tidy_up(const struct in_place *work)
{
    struct node now;
    if (node_of(work->fd, &now) == 0 && now.size == work->before.size) {
        if (now.allocated > work->before.allocated) /* space reserved past the end */
            (void)!RETRY(ftruncate(work->fd, now.size));
        const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, work->before.modified};
        (void)RETRY(futimens(work->fd, times));
    }
}

static int restore_identity(struct update *update, struct in_place *work)
{
    struct target *target = &update->target;
    const struct syncer *syncer = &target->context->syncer;
    tidy_up(work);
    struct node now;
    /* The new content must be off the disk before the old readers are let back in. */
    if (update->report.touched && changes_mode(&work->undo.header)) {
        if (sync_file(syncer, work->fd) < 0)
            return -1;
        clear_mark(work, work->fd);
    }
    if (restore_attributes(work->fd, &work->undo.header, work->undo.header.before) < 0 ||
        node_of(work->fd, &now) < 0)
        return -1;
    warn_of_attributes(target, NULL, work->undo.header.before, attributes_of(&now));

    const struct xattr *capability = &update->plan.identity.capability;
    if (capability->name != NULL &&
        RETRY(fsetxattr(work->fd, capability->name, capability->value, capability->size, 0)) < 0)
        add_warning(target, WARNING_CAPABILITIES_DROPPED,
                    "its file capabilities cannot be put back");
    if (!update->report.touched)
        return 0;
    /* Once the sync has succeeded, closing has nothing left to report. */
    return syncer->off ? fd_close(&work->fd) : sync_file(syncer, work->fd);
}

static bool roll_back(struct update *update)
{
    struct in_place *work = update->plan.work;
    if (!work->begun)
        return true;
    int (*const undo)(struct update *, struct in_place *) =
        update->target.request->append ? undo_append : undo_overwrite;
    if ((update->report.touched ? undo(update, work) : reopen(&update->target, work)) >= 0 &&
        restore_identity(update, work) == 0) {
        park(update, work);
        if (update->state == UPDATE_APPLIED && !still_named(&update->target, work))
            (void)fail_unlinked(&update->target);
        return true;
    }
    if (update->report.obstruction == NULL)
        (void)obstruct(update, strerror(errno));
    if (work->undo.path != NULL)
        text_append(&update->report.advice, "%s; the undo copy is %s",
                    update->report.advice == NULL ? "run safewrite --recover on it" : "",
                    work->undo.path);
    park(update, work);
    return false;
}

static void retire_mark(struct update *update, struct in_place *work)
{
    const struct target *target = &update->target;
    if (update->recovery.keeps_evidence)
        return;
    clear_mark(work, target->at.fd);
    if (work->unmarked) /* a failure costs no content, which is on disk */
        (void)!sync_file(&target->context->syncer, target->at.fd);
    work->unmarked = false;
}

static void cleanup(struct update *update)
{
    retire_mark(update, update->plan.work);
}

/* The marker is found through the copy, so it goes first. */
static void finish(struct update *update)
{
    struct target *target = &update->target;
    struct journal *journal = &target->context->journal;
    AUTO_FREE struct in_place *work = TAKE(update->plan.work);
    fd_release(&work->fd);
    retire_mark(update, work);
    if (update->state == UPDATE_ROLLED_BACK && work->earlier_mark.path != NULL)
        (void)mark_write(target->at.fd, &work->earlier_mark);
    mark_release(&work->earlier_mark);
    if (!update->recovery.keeps_evidence &&
        (journal_file_remove(journal, &update->recovery.marker) < 0 ||
         undo_remove(journal, &work->undo) < 0))
        add_warning(target, WARNING_UNDO_LEFT, "cannot remove the undo copy %s: %s",
                    work->undo.path, strerror(errno));
    undo_copy_release(&work->undo);
}

static bool describe(struct update *update, struct record_member *member,
                     const struct undo_copy **copy)
{
    const struct in_place *work = update->plan.work;
    member->kind = MEMBER_IN_PLACE;
    *copy = &work->undo;
    return work->undo.path != NULL;
}

void inplace_predict(struct update *update)
{
    struct target *target = &update->target;
    struct identity *identity = &update->plan.identity;
    (void)can_save_old(target);
    const struct user *caller = target->context->caller;
    const struct attributes wanted = identity_attributes(identity);
    if (user_has_capability(caller, CAP_FSETID) && !caller->uids.partial)
        return;
    /* The write clears what chown would, and only the owner can set it again. */
    if (caller->uid != wanted.uid && !capable_over(caller, target_node(target), CAP_FOWNER))
        identity->mode = mode_after_chown(wanted.mode);
    if (!user_in_group(caller, wanted.gid) && !user_has_capability(caller, CAP_FSETID))
        identity->mode &= ~(mode_t)S_ISGID;
    warn_of_attributes(target, NULL, wanted, identity_attributes(identity));
}

/* From here on, the run has died, and another is recovering. */

static void classify_by_mark(struct member *member)
{
    AUTO(mark_release) struct mark mark = {0};
    const bool has_path = mark_read(member->at->fd, &mark) == 0 && mark.path[0] != '\0';
    member->state->condition = CONDITION_TORN;
    member->obstacle =
        text_format("is marked as half written, while its undo copy %s%sis gone or out of reach",
                    has_path ? mark.path : "", has_path ? " " : "");
    member->hint =
        copy_string("run --recover by the path, as the user and in the container that wrote it");
}

/* The copy of an append holds no old content, so it is of no use once its log has been rotated. */
static bool is_moot(const struct location *at, const struct undo_copy *copy,
                    enum undo_verdict verdict)
{
    const struct undo_header *header = &copy->header;
    if (!copy->usable || copy->validity != UNDO_VALID || header->kind != UNDO_APPEND)
        return false;
    AUTO(mark_release) struct mark mark = {0};
    return !location_is_file(at) || location_node(at)->size < header->old_size ||
           (verdict == FILE_IS_EDITED && !at->can.unstable_inodes &&
            !binding_matches(header->binding, binding_of(at->fd, location_node(at))) &&
            (mark_read(at->fd, &mark) < 0 || mark.id != header->id));
}

static void explain_finding(struct member *member, const struct finding *finding)
{
    const struct undo_copy *copy = &member->copy;
    const struct attributes old = copy->header.before;
    AUTO_FREE char *owner = user_label(copy->node.uid);
    if (finding->flaw != NULL)
        member->obstacle = text_format("has an undo copy that %s", finding->flaw);
    else if (finding->obstacle != NULL)
        member->obstacle = copy_string(finding->obstacle);
    if (finding->flaw != NULL && (copy->fd < 0 || copy->trust == COPY_OF_FELLOW))
        member->hint = text_format("run --recover as %s, or --recover=force as root", owner);
    else if (finding->would_expose)
        member->hint =
            text_format("give it the owner %u:%u and the mode %04o again, and then recover it",
                        old.uid, old.gid, old.mode);
}

static int classify(struct incident *incident, struct member *member)
{
    static const enum condition conditions[] = {
        [FILE_IS_OLD] = CONDITION_OLD,
        [FILE_IS_NEW] = CONDITION_NEW,
        [FILE_IS_MIXED] = CONDITION_TORN,
        [FILE_IS_EDITED] = CONDITION_EDITED,
    };
    struct location *at = member->at;
    const struct undo_copy *copy = &member->copy;
    struct member_state *state = member->state;
    if (copy->path == NULL) {
        classify_by_mark(member);
        return 0;
    }
    struct finding finding = {.verdict = FILE_IS_EDITED, .obstacle = "is gone"};
    if (location_is_file(at) &&
        (location_refresh(at) < 0 ||
         replay_examine(incident->journal->caller, at, copy,
                        incident->situation.mode == RECOVERY_MODE_FORCE, &finding) < 0))
        return -1;
    member->is_moot = finding.flaw == NULL && is_moot(at, copy, finding.verdict);
    state->condition = member->is_moot        ? CONDITION_OLD
                       : finding.flaw != NULL ? CONDITION_UNKNOWN
                                              : conditions[finding.verdict];
    if (state->condition == CONDITION_NEW && location_node(at)->size > copy->header.new_size)
        state->condition = CONDITION_EXTENDED;
    state->can_restore = finding.flaw == NULL && finding.obstacle == NULL;
    explain_finding(member, &finding);
    return 0;
}

static int keep_content(struct incident *incident, struct member *member)
{
    const bool is_old = member->state->condition == CONDITION_OLD;
    const struct attributes before = attributes_of(location_node(member->at));
    member->has_wanted = replay(incident->journal, member->at, &member->copy,
                                is_old ? REPLAY_KEEP_OLD : REPLAY_KEEP_NEW, &member->wanted) == 0;
    member->attributes_changed =
        !attributes_equal(before, attributes_of(location_node(member->at)));
    return member->has_wanted ? 0 : -1;
}

/* While the other members were being examined, a program that does not lock may have edited it. */
static int undo_write_in_place(struct incident *incident, struct member *member)
{
    struct location *at = member->at;
    struct node now;
    if (node_of(at->fd, &now) < 0)
        return -1;
    errno = ESTALE;
    member->has_wanted =
        (at->can.unsteady_times || node_untouched(location_node(at), &now)) &&
        replay(incident->journal, at, &member->copy, REPLAY_RESTORE, &member->wanted) == 0;
    return member->has_wanted ? 0 : -1;
}

/* Undoing an append only cuts off the end, so only that is saved. */
static int save_edit(struct incident *incident, struct member *member)
{
    const struct location *at = member->at;
    const struct undo_header *header = &member->copy.header;
    const struct node *file = location_node(at);
    const struct extent edit = {header->kind == UNDO_APPEND ? header->old_size : 0, file->size};
    /* A file that is mounted into a container outlasts its directory there. */
    const bool is_mounted = node_crosses_mount(&at->directory->node, file);
    for (enum place_kind kind = is_mounted ? PLACE_STATE : PLACE_BESIDE;
         kind <= PLACE_MEMORY_STATE && member->saved_edit == NULL; kind++) {
        struct place place;
        if (place_open_for_content(&place, incident->journal, kind, at, true) == 0)
            member->saved_edit = save_content(
                incident->journal, (struct saving){place.directory, at->walk.name, "edited"},
                at->fd, edit, file->uid, kind == PLACE_BESIDE ? imposed_rights(at) : 0);
    }
    return member->saved_edit != NULL ? 0 : -1;
}

/*
 * A copy that is abandoned stays, so it need not be saved in its own form. The write that
 * supersedes a file saves the copy itself, unless the file is new, and so would be kept without it.
 */
static int save_old(struct incident *incident, struct member *member)
{
    const enum recovery_step step = member->state->step;
    return step == RECOVERY_STEP_LEAVE ||
                   (step == RECOVERY_STEP_SUPERSEDE && member->state->condition != CONDITION_NEW)
               ? 0
               : replay_save_old(incident->journal, member->at, &member->copy,
                                 step != RECOVERY_STEP_ABANDON, &member->saved_old);
}

const struct op op_in_place = {
    .prepare = prepare,
    .describe = describe,
    .confirm = confirm,
    .apply = apply,
    .rollback = roll_back,
    .cleanup = cleanup,
    .phase = PHASE_IN_PLACE,
    .finish = finish,
    .recovery = {classify, keep_content, undo_write_in_place, save_edit, save_old, NULL},
};
