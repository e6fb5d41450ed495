#include "journal/replay.h"

#include "base/fd.h"
#include "base/signals.h"
#include "fs/identity.h"
#include "journal/restore.h"

#include <linux/capability.h>

static const char *const flaws[] = {
    [UNDO_NOT_A_COPY] = "is foreign or damaged: it does not begin as an undo copy does",
    [UNDO_NEWER_VERSION] = "was made by a newer version of safewrite",
    [UNDO_CUT_SHORT] = "is cut short",
    [UNDO_DAMAGED] = "is damaged",
};

int replay_investigate(const struct location *at, const struct undo_copy *copy, bool forcing,
                       struct finding *finding)
{
    *finding = (struct finding){.verdict = FILE_IS_EDITED};
    const bool usable = copy->fd >= 0 && copy->closed_to_others && (copy->trusted || forcing);
    if (!usable || !at->readable) {
        finding->objection = usable ? "cannot be compared with a file that is unreadable"
                                    : "is another user's to replay";
        return 0;
    }

    const struct undo_header *header = &finding->header;
    int validity = undo_read_header(copy->fd, &finding->header);
    if (validity == UNDO_VALID)
        validity = undo_check_body(copy->fd, header);
    if (validity < 0)
        return -1;
    finding->objection = flaws[validity];
    if (validity != UNDO_VALID)
        return 0;

    const int verdict = undo_judge(copy->fd, header, at->fd);
    if (verdict < 0)
        return -1;
    finding->verdict = (enum undo_verdict)verdict;
    const struct node *file = location_node(at);
    const struct binding actual = binding_of(at->fd, file);
    const bool bound_by_name = header->binding.inode == 0 && at->can.unstable_inodes;
    if (!bound_by_name && !binding_matches(header->binding, actual)) {
        finding->objection = "is foreign: it was made for another file";
        /* If it explains this file all the same, it is too likely to matter to be thrown away. */
        finding->outlived = header->binding.inode == actual.inode && verdict != FILE_IS_MIXED;
    } else if (header->kind == UNDO_APPEND) {
        finding->cut_since = file->size < header->old_size;
        finding->added_since = verdict == FILE_IS_NEW && file->size > header->new_size;
    } else if (verdict == FILE_IS_EDITED) {
        const int restorable = undo_can_restore(copy->fd, header, at->fd);
        if (restorable == 0)
            finding->objection = "holds only the blocks that the write changed, and others have "
                                 "been edited since";
        return restorable < 0 ? -1 : 0;
    }
    return 0;
}

/*
 * Whoever can write a directory can rename somebody else's file to a copy's name. So a copy that is
 * not authentic changes no owner, and one of an append, which proves little knowledge of the file,
 * no mode either. Setuid and setgid come back only where writing is what must have cleared them,
 * and nobody else can have had a hand in the content.
 */
static void limit_trust(const struct user *caller, const struct undo_copy *copy,
                        struct attributes now, struct undo_header *header)
{
    const bool cleared_by_write = !user_has_capability(caller, CAP_FSETID) ||
                                  !attributes_equal(header->before, header->after);
    const bool shared = (header->before.mode | header->after.mode) & (S_IWGRP | S_IWOTH);
    const mode_t forbidden =
        !copy->authentic || !cleared_by_write || shared ? SETID_BITS & ~now.mode : 0;
    header->before.mode &= ~forbidden;
    header->after.mode &= ~forbidden;
    if (!copy->authentic &&
        (!copy->trusted || header->kind == UNDO_APPEND || header->before.uid != header->after.uid ||
         header->before.gid != header->after.gid || header->before.uid != now.uid ||
         header->before.gid != now.gid))
        header->before = header->after = now;
}

int replay(struct journal *journal, struct location *at, const struct undo_copy *copy,
           struct finding *finding, bool keep_new, struct attributes *goal)
{
    struct undo_header *header = &finding->header;
    const struct attributes *wanted = keep_new ? &header->after : &header->before;
    *goal = *wanted;
    const bool rewrites = !keep_new && finding->verdict != FILE_IS_OLD;

    /* A privileged write would keep these bits, on content that may be anybody's. */
    struct attributes now = attributes_of(location_node(at));
    if (rewrites && !copy->authentic && (now.mode & SETID_BITS)) {
        now.mode &= ~SETID_BITS;
        if (RETRY(fchmod(at->fd, now.mode)) < 0 && user_has_capability(journal->caller, CAP_FSETID))
            return -1;
    }
    limit_trust(journal->caller, copy, now, header);

    AUTO_CLOSE int fd = rewrites ? restore_open(at) : -1;
    if (rewrites && (fd < 0 || restore_content(copy->fd, header, at->fd, fd) < 0))
        return -1;
    /* The dead run may not have got as far as a sync, so even a whole file needs one. */
    if (sync_file(journal->syncer, at->fd) < 0 || restore_attributes(at->fd, header, *wanted) < 0 ||
        sync_file(journal->syncer, at->fd) < 0 || (fd >= 0 && fd_close(&fd) < 0))
        return -1;
    return location_refresh(at);
}
