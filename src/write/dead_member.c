#include "write/dead_member.h"

#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "journal/backup_swap.h"
#include "journal/places.h"
#include "journal/replay.h"
#include "write/backup.h"
#include "write/litter.h"
#include "write/lock.h"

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
    member->marker_directory = evidence->marker.directory;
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

static bool is_trusted(const struct dead_member *member, uid_t uid)
{
    return uid == 0 || uid == member->target.context->caller->uid;
}

/* For somebody who has left a file in the directory, and so can write it. */
static bool could_rename(const struct dead_member *member, uid_t uid,
                         const struct directory *directory, const struct node *file)
{
    return is_trusted(member, uid) || !(directory->node.mode & S_ISVTX) || uid == file->uid ||
           uid == directory->node.uid;
}

/* Another user's record counts only for a file that they could rename. */
static int find_kept_file(const struct dead_member *member, struct node *node)
{
    const struct directory *directory = member->target.at.directory;
    if (node_at(directory->fd, member->entry->kept_name, node) < 0)
        return errno == ENOENT ? false : -1;
    return could_rename(member, member->marker_owner, directory, node);
}

/* It is still the old file if it was written since, through a descriptor or another link. */
static int old_file_is_kept(const struct dead_member *member)
{
    const struct location *at = &member->target.at;
    const struct record_member *entry = member->entry;
    struct node node;
    const int found = find_kept_file(member, &node);
    if (found <= 0)
        return found;
    if (at->walk.end == WALK_FOUND && node_same(&node, location_node(at)))
        return false; /* it has never left its name, so an edit has changed it too */
    if (!at->can.unstable_inodes)
        return binding_holds(entry->kept.binding, &node, &at->can);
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
    member->why_lost = created  ? "is no longer a regular file"
                       : is_new ? "has lost its old version"
                                : "has been edited since, and its old version is gone";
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

/*
 * A record could name any file as a backup, and even root's may hold words that root has copied for
 * somebody. So the directory must show by itself that this backup was being made there.
 */
static bool vouches_for_backup(const struct dead_member *member, const struct directory *directory)
{
    const struct location *at = &member->target.at;
    const struct record_backup *backup = &member->entry->backup;
    const struct temp_name aside = backup_aside_name(backup->pending_name);
    const char *const names[] = {backup->pending_name, aside.text, backup->name};
    const uid_t owner = member->marker_owner;
    const bool sticky = directory->node.mode & S_ISVTX;
    struct node node;
    if (directory != member->marker_directory)
        return !sticky && (is_trusted(member, owner) || owner == directory->node.uid) &&
               strcmp(names[0], backup_pending_name(at, directory, backup->name).text) == 0 &&
               (node_at(directory->fd, names[0], &node) == 0 ||
                node_at(directory->fd, names[1], &node) == 0);

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (node_at(directory->fd, names[i], &node) == 0 &&
            !could_rename(member, owner, directory, &node))
            return false;
    AUTO_FREE char *usual = text_format("%s~", at->walk.name);
    return !sticky || strcmp(backup->name, usual) == 0;
}

static struct directory *backup_directory(const struct dead_member *member)
{
    const struct record_backup *backup = &member->entry->backup;
    AUTO_FREE char *objection = NULL;
    struct directory *directory =
        backup->name == NULL
            ? NULL
            : dir_ref_open(journal_of(member), backup->directory, member->home, &objection);
    return directory != NULL && vouches_for_backup(member, directory) ? directory : NULL;
}

/* Where the member cannot go back, its backup may be the last copy of the old content. */
static int settle_backup(const struct dead_member *member, struct target *reporter)
{
    const struct record_backup *backup = &member->entry->backup;
    struct directory *directory = backup_directory(member);
    if (directory == NULL)
        return 0;
    sync_directory_later(&member->target.context->syncer, directory, -1);
    const struct backup_names names = {directory, backup->name, backup->pending_name};
    struct node pending;
    if (member->standing != STANDING_LOST)
        return backup_restore_earlier(reporter, names, &backup->copy);
    return node_at(directory->fd, names.pending, &pending) < 0 ? 0 : backup_swap_in(names);
}

int dead_member_settle(struct dead_member *member, bool keep_new, bool forcing,
                       struct target *reporter)
{
    struct target *target = &member->target;
    struct location *at = &target->at;
    const struct record_member *entry = member->entry;
    if (member->marked && !keep_new && settle_backup(member, reporter) < 0)
        return -1;
    if (!member->marked || member->standing == STANDING_LOST || member->superseded)
        return 0;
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

static int spare(struct directory *directory, const char *kept, struct entry *spared)
{
    struct temp_name name = temp_name("", "superseded");
    temp_name_randomize(name.text);
    /* A link leaves it where the record says, for as long as that is there. */
    if (RETRY(linkat(directory->fd, kept, directory->fd, name.text, 0)) < 0 &&
        RETRY(renameat(directory->fd, kept, directory->fd, name.text)) < 0)
        return -1;
    entry_release(spared);
    *spared = (struct entry){directory, copy_string(name.text)};
    return 0;
}

int dead_member_spare_old_file(struct dead_member *member, struct entry *spared)
{
    const int there =
        member->marked && member->entry->kind == MEMBER_REPLACED ? old_file_is_kept(member) : false;
    return there <= 0 ? there
                      : spare(member->target.at.directory, member->entry->kept_name, spared);
}

int dead_member_spare_backup(struct dead_member *member, struct entry *spared)
{
    const struct location *at = &member->target.at;
    if (!member->marked || member->standing != STANDING_LOST || member->entry->backup.name == NULL)
        return 0;
    const struct temp_name pending = temp_name(at->walk.name, ROLE_BACKUP);
    struct node node;
    if (node_at(at->directory->fd, pending.text, &node) < 0)
        return errno == ENOENT ? 0 : -1;
    return could_rename(member, member->marker_owner, at->directory, &node)
               ? spare(at->directory, pending.text, spared)
               : 0;
}

/* What cannot be removed now is found again by the next run, which has no record to wait for. */
void dead_member_clear(struct dead_member *member)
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
        (void)backup_clear((struct backup_names){backups, backup->name, backup->pending_name});
    litter_sweep(target, true);
    if (evidence.copy != NULL && evidence.copy->directory != target->at.directory) {
        const struct place state = {PLACE_STATE, evidence.copy->directory};
        litter_remove(target, state.directory, place_name(&state, &target->at, ROLE_NEW).text);
    }
    if (entry_remove(journal_of(member), &evidence.marker) == 0 && evidence.copy != NULL &&
        member->standing != STANDING_LOST && !member->superseded)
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
    const bool trusted = is_trusted(member, member->marker_owner);
    struct directory *directory = target->at.directory;
    for (unsigned depth = 0; depth < member->entry->made_depth; depth++) {
        AUTO_FREE char *path = copy_string(directory->path);
        const char *slash = strrchr(path, '/');
        if (slash == NULL || slash[1] == '\0')
            return;
        AUTO_FREE char *above = text_format("%.*s", slash == path ? 1 : (int)(slash - path), path);
        struct directory *parent = directory_open(&context->directories, above, 0);
        /* Input that had to wait for this directory is named after it. */
        if (parent != NULL)
            litter_remove(&member->target, parent, temp_name(slash + 1, ROLE_INPUT).text);
        if (parent == NULL || (!trusted && parent->node.uid != member->marker_owner) ||
            node_is_named(directory->fd, parent->fd, slash + 1) <= 0 ||
            RETRY(unlinkat(parent->fd, slash + 1, AT_REMOVEDIR)) < 0)
            return;
        directory = parent;
    }
}
