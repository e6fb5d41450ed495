#include "recover/cleanup.h"

#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "fs/tempdir.h"
#include "journal/kept.h"
#include "journal/saved.h"
#include "recover/backups.h"

#include <fcntl.h>
#include <string.h>

/* Removing litter needs less proof than replaying a copy, so the file's group is enough. */
static bool is_fellows(const struct sweep *sweep, const struct node *node)
{
    const struct node *file = location_node(sweep->at);
    return node->uid == file->uid ||
           (node->gid == file->gid && (file->mode & S_IWGRP) &&
            !(sweep->at->directory->node.mode & S_ISVTX)) ||
           is_fellow_writer(sweep->journal->caller, sweep->at, node->uid);
}

bool litter_find(const struct sweep *sweep, const struct directory *directory, const char *name,
                 struct node *node)
{
    return directory_look(directory, name, node) == 0 &&
           (sweep->vouched || node->uid == sweep->journal->caller->uid ||
            node->uid == sweep->new_owner || node->uid == sweep->at->directory->node.uid ||
            (may_impose_identity(&directory->can) && !(directory->node.mode & S_ISVTX)) ||
            (location_is_file(sweep->at) && is_fellows(sweep, node)));
}

void litter_remove(struct sweep *sweep, const struct directory *directory, const char *name)
{
    struct node node;
    if (!litter_find(sweep, directory, name, &node))
        return;
    if (S_ISDIR(node.mode) && !sweep->unlocked)
        tempdir_sweep(directory, name, node.uid);
    else if (S_ISLNK(node.mode) && !sweep->unlocked) /* it is only ever made under the lock */
        (void)RETRY(unlinkat(directory->fd, name, 0));
    else
        tempfile_sweep(directory, name, node.uid);
    sweep->found |= node_at(directory->fd, name, &node) < 0;
}

/* This may be a second name of the target, which shares its lock and has raised its count. */
static void remove_old_file(struct sweep *sweep, const char *name, bool may_be_last)
{
    struct location *at = sweep->at;
    struct node node;
    AUTO(kept_release) struct kept kept = KEPT_INIT;
    const int found =
        litter_find(sweep, at->directory, name, &node) ? kept_find(&kept, at->directory, name) : -1;
    if (found < 0)
        return;
    if (found && may_be_last && kept.node.links == 1) {
        sweep->saved_old =
            save_entry(sweep->journal, (struct saving){at->directory, at->walk.name, "old"},
                       kept.directory, kept.name);
        if (sweep->saved_old == NULL)
            return;
    }
    sweep->found = true;
    if (kept_remove(at->directory, name) == 0 && location_is_file(at))
        (void)!location_refresh(at); /* or else the write goes in place */
}

/* The marker of the member that a record is named after comes first, and goes last. */
static void remove_idle_record(struct sweep *sweep, const struct directory *home)
{
    struct marker marker = {0};
    struct node node;
    record_name_after(&marker, home, sweep->at);
    if (directory_look(home, record_name(&marker).text, &node) == 0 &&
        node_at(home->fd, record_flag_name(&marker).text, &node) < 0 && errno == ENOENT)
        litter_remove(sweep, home, record_name(&marker).text);
}

void litter_sweep(struct sweep *sweep)
{
    struct location *at = sweep->at;
    struct directory *directory = at->directory;
    for (enum place_kind kind = PLACE_BESIDE; kind <= PLACE_MEMORY_STATE && !sweep->vouched;
         kind++) {
        struct place place;
        if (place_open(&place, sweep->journal, kind, at, false) == 0 &&
            !(place.directory->listed && place.directory->hidden_count == 0))
            remove_idle_record(sweep, place.directory);
    }
    if (at->walk.nameless || (directory->listed && directory->hidden_count == 0))
        return;

    const struct temp_name stem = temp_name(at->walk.name, NULL);
    const char *const roles[] = {ROLE_INPUT, ROLE_NEW, ROLE_BACKUP, ROLE_JOURNAL, ROLE_CHECK};
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        const struct temp_name name = temp_name(stem.text, roles[i]);
        litter_remove(sweep, directory, name.text);
        litter_remove(sweep, directory, temp_name_untilded(name.text).text);
    }
    /*
     * The old file is kept only once there is a marker. Without one, it is unknown which is
     * right.
     */
    const struct temp_name old = temp_name(stem.text, ROLE_OLD);
    if (!sweep->leaves_old)
        remove_old_file(sweep, old.text, !sweep->vouched);
    remove_old_file(sweep, temp_name_untilded(old.text).text, false);
}

static struct sweep sweep_for(const struct incident *incident, const struct member *member)
{
    return (struct sweep){incident->journal, member->at, NO_UID, .vouched = true};
}

static void remove_working_files(struct incident *incident, const struct member *member)
{
    const struct location *at = member->at;
    const char *kept_name = member->entry->kept_name;
    struct node kept;
    if (kept_name[0] != '\0' && node_at(at->directory->fd, kept_name, &kept) == 0 &&
        could_rename(incident->journal->caller, member->author, at->directory, &kept))
        (void)!kept_remove(at->directory, kept_name);
    backup_clean_up(incident, member);
    struct sweep sweep = sweep_for(incident, member);
    litter_sweep(&sweep);
    const struct place state = {PLACE_STATE, member->copy.directory};
    if (state.directory != NULL && state.directory != at->directory)
        litter_remove(&sweep, state.directory, place_name(&state, at, ROLE_NEW).text);
}

/* The marker is found through the undo copy, so it goes first. Returns whether it has gone. */
static bool clean_up_member(struct incident *incident, struct member *member, bool later_gone)
{
    const struct member_ops *ops = incident->ops[member->entry->kind];
    const enum recovery_step step = member->state->step;
    if (ops->complete != NULL && member->state->condition == CONDITION_NEW &&
        !step_changes_file(step) && (!later_gone || ops->complete(incident, member) < 0))
        return false;
    if (member->marker.name != NULL)
        remove_working_files(incident, member);
    if (journal_file_remove(incident->journal, &member->marker) < 0)
        return false;

    if (step != RECOVERY_STEP_KEEP && step != RECOVERY_STEP_RETIRE && !step_changes_file(step))
        return true;
    if (member->entry->kind == MEMBER_IN_PLACE && mark_clear_at(member->at))
        (void)!sync_file(incident->journal->syncer, member->at->fd); /* the content is on disk */
    if (undo_remove(incident->journal, &member->copy) < 0)
        incident_note(incident, "cannot remove the undo copy %s: %s", member->copy.path,
                      strerror(errno));
    return true;
}

int incident_clean_up(struct incident *incident)
{
    struct journal *journal = incident->journal;
    if (incident->decision == DECISION_ROLL_BACK_PART)
        return 0;
    bool all_gone = true;
    /* Without the first member's marker, a record that must stay would be swept. */
    for (size_t i = incident->count; i-- > 0 && (i > 0 || all_gone);)
        if (incident->members[i].enrolled)
            all_gone &= clean_up_member(incident, &incident->members[i], all_gone);
    if (sync_directories(journal->syncer) < 0)
        return -1;
    /* An unlocked record is litter, whose name another run may take before we remove it. */
    if (incident->record.home != NULL && incident->record.home->can.remote)
        fd_release(&incident->record.fd); /* the members' queues hold the others off there */
    if (all_gone)
        (void)!journal_file_remove(journal, &incident->record.entry);
    return sync_directories(journal->syncer);
}

/* Another user's record could name any directory, so it counts only inside those that they own. */
static void remove_directories(struct incident *incident, const struct member *member)
{
    const bool trusted = member->author == 0 || member->author == incident->journal->caller->uid;
    struct directory *directory = member->directory;
    for (unsigned depth = 0; depth < member->entry->made_depth; depth++) {
        const char *slash = strrchr(directory->path, '/');
        AUTO_FREE char *name = copy_string(slash != NULL ? slash + 1 : "");
        struct directory *parent =
            directory_open_from(incident->journal->directories, directory, "..");
        if (parent == NULL || (!trusted && parent->node.uid != member->author))
            return;
        /* Input that had to wait for this directory is named after it. */
        const struct temp_name input = temp_name(name, ROLE_INPUT);
        tempfile_sweep(parent, input.text, member->author);
        tempfile_sweep(parent, temp_name_untilded(input.text).text, member->author);
        if (node_is_named(directory->fd, parent->fd, name) <= 0 ||
            RETRY(unlinkat(parent->fd, name, AT_REMOVEDIR)) < 0)
            return;
        directory = parent;
    }
}

void incident_remove_directories(struct incident *incident)
{
    for (size_t i = incident->count; i-- > 0;)
        if (incident->members[i].enrolled)
            remove_directories(incident, &incident->members[i]);
}
