#include "write/dead_member.h"

#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "journal/backup_swap.h"
#include "journal/places.h"
#include "journal/replay.h"
#include "write/litter.h"
#include "write/locking.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

static struct journal *journal_of(const struct dead_member *member)
{
    return &member->target.context->journal;
}

static int find_marker(struct dead_member *member, struct evidence *evidence)
{
    if (evidence_find(journal_of(member), &member->target.at, evidence) < 0)
        return -1;
    member->marked = evidence->marker.name != NULL && evidence->objection == NULL &&
                     digest_equal(&evidence->content.record, member->record) &&
                     (evidence->copy != NULL) == (member->entry->kind == MEMBER_IN_PLACE);
    member->marker_owner = evidence->owner;
    return 0;
}

int dead_member_check(struct dead_member *member)
{
    AUTO(evidence_release) struct evidence evidence = {0};
    const int result = member->target.at.directory == NULL ? 0 : find_marker(member, &evidence);
    location_close(&member->target.at);
    return result;
}

static int matches(const struct target *target, const struct stamp *stamp)
{
    const struct location *at = &target->at;
    return target->kind == TARGET_MISSING
               ? false
               : stamp_matches(stamp, location_node(at), &at->can, at->readable ? at->fd : -1);
}

static bool has_trusted_marker(const struct dead_member *member)
{
    return member->marker_owner == 0 || member->marker_owner == member->target.context->caller->uid;
}

/* In a sticky directory, another user's record counts only for a file that they could rename. */
static int find_kept_file(const struct dead_member *member, struct node *node)
{
    const struct directory *directory = member->target.at.directory;
    if (node_at(directory->fd, member->entry->kept_name, node) < 0)
        return errno == ENOENT ? false : -1;
    return has_trusted_marker(member) || !(directory->node.mode & S_ISVTX) ||
           member->marker_owner == node->uid || member->marker_owner == directory->node.uid;
}

/* It may have been written since, through a descriptor or another link; it is still the old file.
 */
static int old_file_is_kept(const struct dead_member *member)
{
    const struct location *at = &member->target.at;
    const struct record_member *entry = member->entry;
    struct node node;
    const int found = find_kept_file(member, &node);
    if (found <= 0)
        return found;
    if (!at->can.passing_inodes)
        return binding_matches(entry->kept.binding, binding_if_lasting(&node, &at->can));
    AUTO_CLOSE int fd = S_ISREG(node.mode) ? fd_open(at->directory->fd, entry->kept_name,
                                                     O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0)
                                           : -1;
    return stamp_matches(&entry->kept, &node, &at->can, fd);
}

static int judge_renamed(struct dead_member *member)
{
    const struct target *target = &member->target;
    const struct record_member *entry = member->entry;
    const bool created = entry->kind == MEMBER_CREATED;
    const int is_new = matches(target, &entry->new);
    const int is_old = created ? target->kind == TARGET_MISSING : matches(target, &entry->old);
    const int is_copy = !created && is_old == 0 ? matches(target, &entry->kept) : false;
    const int can_go_back = created ? target->kind == TARGET_FILE : old_file_is_kept(member);
    if (is_new < 0 || is_old < 0 || is_copy < 0 || can_go_back < 0)
        return -1;
    member->why_lost = created ? "is no longer a regular file" : "has lost its old version";
    member->standing = is_new && can_go_back ? STANDING_NEW
                       : is_old || is_copy   ? STANDING_OLD
                       : can_go_back         ? STANDING_EDITED
                                             : STANDING_LOST;
    return 0;
}

static enum standing standing_by(const struct finding *finding)
{
    if (finding->objection != NULL)
        return STANDING_LOST;
    if (finding->cut_since || finding->verdict == FILE_IS_OLD)
        return STANDING_OLD;
    if (finding->added_since || finding->verdict == FILE_IS_EDITED)
        return STANDING_EDITED;
    return finding->verdict == FILE_IS_NEW ? STANDING_NEW : STANDING_MIXED;
}

int dead_member_judge(struct dead_member *member, bool forcing)
{
    struct target *target = &member->target;
    AUTO(evidence_release) struct evidence evidence = {0};
    if (member->marked && find_marker(member, &evidence) < 0)
        return -1;
    if (!member->marked) {
        const bool never_made = member->entry->kind == MEMBER_CREATED &&
                                target->at.directory != NULL && target->kind == TARGET_MISSING &&
                                target->at.walk.end == WALK_MISSING;
        member->standing = never_made ? STANDING_OLD : STANDING_LOST;
        member->why_lost = "has no marker that we may trust, so it may have been replaced, or be "
                           "another user's to recover";
        return 0;
    }
    if (evidence.copy == NULL)
        return judge_renamed(member);

    struct finding finding;
    if (replay_investigate(&target->at, evidence.copy, forcing, &finding) < 0)
        return -1;
    member->standing = standing_by(&finding);
    member->why_lost = evidence.copy->trusted ? "has an undo copy that cannot be replayed"
                                              : "has an undo copy that is another user's to replay";
    return 0;
}

static int settle_in_place(struct dead_member *member, bool keep_new, bool forcing)
{
    struct target *target = &member->target;
    AUTO(evidence_release) struct evidence evidence = {0};
    struct finding finding;
    struct attributes goal;
    if (find_marker(member, &evidence) < 0 ||
        (member->marked && replay_investigate(&target->at, evidence.copy, forcing, &finding) < 0))
        return -1;
    errno = ESTALE;
    if (!member->marked || standing_by(&finding) != member->standing)
        return -1;
    return finding.cut_since
               ? 0
               : replay(journal_of(member), &target->at, evidence.copy, &finding, keep_new, &goal);
}

/* Another user's record could name any file, so it counts only where they could do the same. */
static struct directory *backup_directory(const struct dead_member *member)
{
    const struct record_backup *backup = &member->entry->backup;
    AUTO_FREE char *objection = NULL;
    struct directory *directory =
        backup->name == NULL
            ? NULL
            : whereabouts_open(journal_of(member), backup->directory, member->home, &objection);
    return directory != NULL &&
                   (has_trusted_marker(member) || directory->node.uid == member->marker_owner)
               ? directory
               : NULL;
}

static int take_backup_back(const struct dead_member *member)
{
    const struct record_backup *backup = &member->entry->backup;
    struct directory *directory = backup_directory(member);
    if (directory == NULL)
        return 0;
    sync_directory_later(&member->target.context->syncer, directory, -1);
    return backup_swap_back((struct backup_names){directory, backup->name, backup->pending_name},
                            &backup->copy);
}

int dead_member_settle(struct dead_member *member, bool keep_new, bool forcing)
{
    struct target *target = &member->target;
    struct location *at = &target->at;
    const struct record_member *entry = member->entry;
    if (!member->marked || member->standing == STANDING_LOST)
        return 0;
    if (!keep_new && take_backup_back(member) < 0)
        return -1;
    if (entry->kind == MEMBER_IN_PLACE)
        return settle_in_place(member, keep_new, forcing);

    /* The dead run may not have got as far as a sync, whichever file has the name. */
    sync_directory_later(&target->context->syncer, at->directory, at->fd);
    if (keep_new || member->standing == STANDING_OLD)
        return 0;
    location_close(at);
    const int directory = at->directory->fd;
    if ((entry->kind == MEMBER_CREATED
             ? RETRY(unlinkat(directory, at->walk.name, 0))
             : RETRY(renameat(directory, entry->kept_name, directory, at->walk.name))) < 0)
        return -1;
    lock_take_again(target);
    return 0;
}

/* What cannot be removed now is found again by the next run, which has no record to wait for. */
void dead_member_clear(struct dead_member *member, bool keep_copy)
{
    struct target *target = &member->target;
    AUTO(evidence_release) struct evidence evidence = {0};
    if (!member->marked || target->at.directory == NULL || find_marker(member, &evidence) < 0 ||
        !member->marked)
        return;
    struct node kept;
    if (member->entry->kind == MEMBER_REPLACED && find_kept_file(member, &kept) > 0)
        (void)RETRY(unlinkat(target->at.directory->fd, member->entry->kept_name, 0));
    const struct record_backup *backup = &member->entry->backup;
    const struct directory *backups = backup_directory(member);
    if (backups != NULL)
        backup_clear((struct backup_names){backups, backup->name, backup->pending_name});
    litter_sweep(target, true);
    if (evidence.copy != NULL && evidence.copy->directory != target->at.directory) {
        const struct place state = {PLACE_STATE, evidence.copy->directory};
        litter_remove(target, state.directory, place_name(&state, &target->at, ROLE_NEW).text);
    }
    if (entry_remove(journal_of(member), &evidence.marker) == 0 && evidence.copy != NULL &&
        !keep_copy)
        (void)!undo_remove(journal_of(member),
                           &evidence.undo.copies[evidence.copy - evidence.undo.copies]);
}

/* Another user's record could name any directory, so it counts only inside those that they own. */
void dead_member_remove_directories(struct dead_member *member)
{
    const struct target *target = &member->target;
    struct context *context = target->context;
    if (!member->marked || member->entry->made_depth == 0 || target->at.directory == NULL)
        return;
    const bool trusted = has_trusted_marker(member);
    struct directory *directory = target->at.directory;
    for (unsigned depth = 0; depth < member->entry->made_depth; depth++) {
        const char *slash = strrchr(directory->path, '/');
        if (slash == NULL || slash[1] == '\0')
            return;
        AUTO_FREE char *above = text_format(
            "%.*s", slash == directory->path ? 1 : (int)(slash - directory->path), directory->path);
        struct directory *parent = directory_open(&context->directories, above, 0);
        if (parent == NULL || (!trusted && parent->node.uid != member->marker_owner) ||
            node_is_named(directory->fd, parent->fd, slash + 1) <= 0 ||
            RETRY(unlinkat(parent->fd, slash + 1, AT_REMOVEDIR)) < 0)
            return;
        directory = parent;
    }
}
