#include "journal/replay.h"

#include "base/fd.h"
#include "base/signals.h"
#include "fs/identity.h"
#include "journal/restore.h"
#include "journal/saved.h"

#include <linux/capability.h>
#include <string.h>

static const char *const flaws[] = {
    [UNDO_NOT_A_COPY] = "is foreign or damaged: it does not begin as an undo copy does",
    [UNDO_NEWER_VERSION] = "was made by a newer version of safewrite",
    [UNDO_CUT_SHORT] = "is cut short",
    [UNDO_DAMAGED] = "is damaged",
};

/*
 * The older formats do not say what ACL the file had. On the same inode it is taken to have
 * stayed.
 */
static bool would_expose(const struct user *caller, const struct location *at,
                         const struct undo_copy *copy, struct attributes attributes)
{
    const bool trusts_acl =
        copy->header.version < UNDO_VERSION &&
        binding_matches(copy->header.binding, binding_of(at->fd, location_node(at)));
    return admits_new_reader(caller, &copy->header, &copy->node, attributes,
                             trusts_acl ? 0 : acl_fingerprint(at->fd));
}

/* The attributes that the file will have once restore_access() has done what it may. */
static struct attributes foresee_access(const struct user *caller, const struct location *at,
                                        const struct undo_copy *copy)
{
    const struct attributes now = attributes_of(location_node(at));
    struct undo_header limited = copy->header;
    limit_attributes(caller, copy->trust, now, &limited);
    return !attributes_equal(limited.before, limited.after) && write_could_leave(&limited, now)
               ? attributes_while_restoring(&limited)
               : now;
}

static int find_obstacle(const struct user *caller, const struct location *at,
                         const struct undo_copy *copy, struct finding *finding)
{
    const bool edited = finding->verdict == FILE_IS_EDITED;
    const struct node *file = location_node(at);
    const int restorable = edited ? undo_can_restore(copy->fd, &copy->header, at->fd) : true;
    if (restorable == 0)
        finding->obstacle = "has been edited since, in blocks that its undo copy leaves out";
    else if (edited && file->links > 1 && copy->header.binding.inode != file->inode &&
             !at->can.unstable_inodes)
        finding->obstacle = "has been replaced since, by a file that has other names too";
    else
        finding->would_expose = would_expose(caller, at, copy, foresee_access(caller, at, copy));
    if (finding->would_expose)
        finding->obstacle = "now has an owner, mode or ACL that would show the old content to "
                            "somebody who could not read it";
    return restorable < 0 ? -1 : 0;
}

int replay_examine(const struct user *caller, const struct location *at,
                   const struct undo_copy *copy, bool forcing, struct finding *finding)
{
    *finding = (struct finding){.verdict = FILE_IS_EDITED};
    if (!copy->usable || (copy->trust == COPY_OF_FELLOW && !forcing)) {
        finding->flaw = "is another user's to replay";
        return 0;
    }
    const int validity = copy->validity == UNDO_VALID ? undo_check_body(copy->fd, &copy->header)
                                                      : (int)copy->validity;
    if (validity < 0)
        return -1;
    finding->flaw = validity != UNDO_VALID ? flaws[validity]
                    : !at->readable        ? "cannot be compared with a file that is unreadable"
                                           : NULL;
    if (finding->flaw != NULL)
        return 0;
    const int verdict = undo_judge(copy->fd, &copy->header, at->fd);
    if (verdict < 0)
        return -1;
    finding->verdict = (enum undo_verdict)verdict;
    if (copy->claim == CLAIM_UNPROVEN)
        finding->obstacle = "is half written, but lies in a shared directory and is not the file "
                            "that its undo copy was made for";
    return copy->header.kind == UNDO_APPEND || finding->obstacle != NULL
               ? 0
               : find_obstacle(caller, at, copy, finding);
}

/* The check is made again on what the file has really been given, since a chown can be refused. */
static int restore(struct journal *journal, struct location *at, const struct undo_copy *copy,
                   const struct undo_header *limited)
{
    AUTO_CLOSE int fd = restore_open(at);
    if (fd < 0 || restore_access(fd, limited) < 0 || location_refresh(at) < 0)
        return -1;
    const bool exposes = copy->header.kind == UNDO_OVERWRITE &&
                         would_expose(journal->caller, at, copy, attributes_of(location_node(at)));
    errno = EPERM;
    return exposes || restore_content(journal->syncer, copy, at->fd, fd) < 0 ||
                   sync_file(journal->syncer, fd) < 0
               ? -1
               : fd_close(&fd);
}

int replay(struct journal *journal, struct location *at, struct undo_copy *copy,
           enum replay_goal goal, struct attributes *wanted)
{
    const bool keep_new = goal == REPLAY_KEEP_NEW;
    *wanted = keep_new ? copy->header.after : copy->header.before;

    /* A privileged write would keep these bits, on content that may be anybody's. */
    struct attributes now = attributes_of(location_node(at));
    if (goal == REPLAY_RESTORE && copy->trust != COPY_AUTHENTIC && (now.mode & SETID_BITS)) {
        now.mode &= ~SETID_BITS;
        if (RETRY(fchmod(at->fd, now.mode)) < 0 && user_has_capability(journal->caller, CAP_FSETID))
            return -1;
    }
    struct undo_header limited = copy->header;
    limit_attributes(journal->caller, copy->trust, now, &limited);

    /* The dead run may not have got as far as a sync, so even a whole file needs one. */
    if (goal == REPLAY_RESTORE ? undo_reopen(copy) < 0 || restore(journal, at, copy, &limited) < 0
                               : sync_file(journal->syncer, at->fd) < 0)
        return -1;
    /* The mark has checksums of both contents, which only those who may read both should see. */
    if (!attributes_equal(limited.before, limited.after))
        mark_clear(at->fd);
    return restore_attributes(at->fd, &limited, keep_new ? limited.after : limited.before) < 0 ||
                   sync_file(journal->syncer, at->fd) < 0
               ? -1
               : location_refresh(at);
}

static struct saving saving_for(const struct location *at, const struct undo_copy *copy,
                                const char *kind)
{
    const bool is_named = copy->target_name != NULL && strchr(copy->target_name, '/') == NULL;
    return (struct saving){copy->directory, is_named ? copy->target_name : at->walk.name, kind};
}

static char *save_as_plain_file(struct journal *journal, const struct location *at,
                                struct undo_copy *copy)
{
    const struct undo_header *header = &copy->header;
    if (!copy->usable || copy->validity != UNDO_VALID || copy->claim == CLAIM_BORROWED ||
        header->kind != UNDO_OVERWRITE || header->partial || undo_reopen(copy) < 0 ||
        undo_check_body(copy->fd, header) != UNDO_VALID)
        return NULL;
    /* Whoever chose the bytes must own them, or they could pass them off as evidence of root's. */
    const bool has_same_owner = copy->trust != COPY_OF_FELLOW && at->walk.end == WALK_FOUND &&
                                location_node(at)->uid == header->before.uid;
    const off_t start = undo_content_offset(header);
    return save_content(journal, saving_for(at, copy, "old"), copy->fd,
                        (struct extent){start, start + header->old_size},
                        has_same_owner ? header->before.uid : copy->node.uid, copy->node.mode);
}

int replay_save_old(struct journal *journal, const struct location *at, struct undo_copy *copy,
                    bool in_any_form, char **saved)
{
    if (copy->path == NULL || copy->claim == CLAIM_BORROWED ||
        (copy->validity == UNDO_VALID && copy->header.kind == UNDO_APPEND))
        return 0;
    *saved = save_as_plain_file(journal, at, copy);
    if (*saved == NULL && in_any_form)
        *saved = save_entry(journal, saving_for(at, copy, "undo"), copy->directory->fd, copy->name);
    return *saved == NULL && in_any_form ? -1 : 0;
}
