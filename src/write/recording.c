#include "write/recording.h"

#include "base/fd.h"
#include "journal/trust.h"
#include "write/backup.h"
#include "write/op/op.h"
#include "write/warnings.h"

#include <errno.h>
#include <string.h>

/* A script has yet to judge the write, or a backup to take its name. */
static bool needs_commit(const struct update *update)
{
    return update->verified ||
           (update->target.request->backup && update->target.kind == TARGET_FILE);
}

/* If the file system removes the file and then refuses the rename, the old one must be kept. */
static bool risks_its_name(const struct target *target)
{
    const enum strategy asked = target->request->strategy;
    return target->kind == TARGET_FILE && !request_removes(target->request) &&
           (asked == STRATEGY_ATOMIC || asked == STRATEGY_RENAME) &&
           rename_has_gap(&target->at.walk.target.mount);
}

/* --delete must be able to put back a file that has taken the name at the last moment. */
static bool may_meet_another_file(const struct target *target)
{
    return target->request->mirrors && request_removes(target->request);
}

bool recording_needs_commit(const struct set *set)
{
    for (size_t i = 0; i < set->count; i++)
        if (update_is_active(set->updates[i]) && needs_commit(set->updates[i]))
            return true;
    return false;
}

void recording_decide(struct set *set)
{
    const bool several = set_count_in(set, UPDATE_STAGED) > 1;
    for (size_t i = 0; i < set->count; i++)
        set->updates[i]->recorded = several || needs_commit(set->updates[i]) ||
                                    risks_its_name(&set->updates[i]->target) ||
                                    may_meet_another_file(&set->updates[i]->target);
}

struct listing {
    struct update *update;
    struct record_member member;
    const struct undo_copy *copy;
};

/* Returns whether the update goes in the record. One that cannot has given its own warning. */
static bool list(struct update *update, struct listing *listing)
{
    *listing = (struct listing){.update = update};
    return update->state == UPDATE_PREPARED && update->recorded &&
           update->plan.op->describe(update, &listing->member, &listing->copy);
}

static struct directory *marker_directory(const struct listing *listing)
{
    return listing->copy != NULL ? listing->copy->directory : listing->update->target.at.directory;
}

/* Whoever can remove the flag can make a half-done set look finished, and so can a power cut. */
static unsigned safety_of(const struct user *caller, const struct listing *listing)
{
    const struct directory *directory = marker_directory(listing);
    const bool moves_with_tree = directory == listing->update->target.at.directory;
    const bool sticky = (directory->node.mode & S_ISVTX) &&
                        (directory->node.uid == 0 || directory->node.uid == caller->uid);
    return (directory->can.in_memory || directory->can.ignores_syncs ? 0U : 16U) +
           (is_ours_alone(caller, &directory->node) || sticky ? 8U : 0U) +
           (moves_with_tree ? 4U : 0U) + (directory->can.unstable_inodes ? 0U : 2U) +
           (directory->can.remote ? 0U : 1U);
}

/* Returns the member beside whose marker the record is to lie, or NULL if it would list none. */
static struct update *choose_home(struct set *set)
{
    const struct user *caller = set->context->caller;
    struct record_writer *writer = &set->record;
    struct update *host = NULL;
    unsigned best = 0;
    struct listing listing;
    for (size_t i = 0; i < set->count; i++) {
        if (set->updates[i]->directory_goes || !list(set->updates[i], &listing))
            continue;
        if (host == NULL || safety_of(caller, &listing) > best) {
            host = listing.update;
            best = safety_of(caller, &listing);
            writer->home = marker_directory(&listing);
        }
    }
    return host;
}

static int add_member(struct record_writer *writer, struct update *update)
{
    struct listing listing;
    if (!list(update, &listing))
        return 0;
    const struct location *at = &update->target.at;
    struct record_member *member = &listing.member;
    AUTO_FREE char *way = NULL;
    AUTO_FREE char *backup_way = NULL;
    member->name = at->walk.name;
    member->made_depth = directory_made_depth(at->directory);
    if (dir_ref_of(at->directory, writer->home, &member->directory, &way) < 0 ||
        backup_describe(update, writer->home, &member->backup, &backup_way) < 0)
        return -1;
    record_encode_member(&writer->content, member);
    return 0;
}

static int add_marker(struct record_writer *writer, struct update *update)
{
    struct listing listing;
    return list(update, &listing)
               ? marker_place(&update->target.context->journal, writer, &update->target.at,
                              listing.copy, &update->recovery.marker)
               : 0;
}

/* A record without its host's marker is taken for litter, so the host comes first. */
static int for_each_member(struct set *set, int (*add)(struct record_writer *, struct update *))
{
    int result = add(&set->record, set->host);
    for (size_t i = 0; i < set->count && result == 0; i++)
        if (set->updates[i] != set->host)
            result = add(&set->record, set->updates[i]);
    return result;
}

/* After a failure to write it. */
static bool go_on_without_record(struct set *set)
{
    struct journal *journal = &set->context->journal;
    if (!place_unusable() || set->record.flag.name != NULL)
        return fail_system(&set->error, ERROR_IO, "cannot write the record of the write");
    const int errnum = errno;
    for (size_t i = 0; i < set->count; i++) {
        struct update *update = set->updates[i];
        (void)!journal_file_remove(journal, &update->recovery.marker); /* or the next run does */
        if (update->state == UPDATE_PREPARED)
            add_warning(
                &update->target, WARNING_NOT_RECOVERABLE,
                "no record of the write can be kept (%s), so after a kill or power cut it is not "
                "taken back as a whole",
                strerror(errnum));
    }
    (void)!journal_file_remove(journal, &set->record.record);
    record_writer_release(&set->record);
    return true;
}

bool recording_begin(struct set *set)
{
    struct record_writer *writer = &set->record;
    set->host = choose_home(set);
    if (set->host == NULL)
        return true;
    record_encode_start(&writer->content, recording_needs_commit(set));
    if (for_each_member(set, add_member) < 0 ||
        record_publish(&set->context->journal, writer, &set->host->target.at) < 0 ||
        for_each_member(set, add_marker) < 0)
        return go_on_without_record(set);
    markers_close(writer);
    return true;
}

bool recording_raise_flag(struct set *set)
{
    return set->record.record.name == NULL ||
           record_raise_flag(&set->context->journal, &set->record) == 0 ||
           go_on_without_record(set);
}

int recording_lower_flag(struct set *set)
{
    return journal_file_remove(&set->context->journal, &set->record.flag);
}

void recording_clean_up(struct set *set)
{
    const struct directory *home = set->record.record.directory;
    bool is_needed = false;
    bool spreads = false;
    markers_close(&set->record);
    /* Backwards, so that a directory that goes has lost the working files of all that it held. */
    for (size_t i = set->count; i-- > 0;) {
        const struct directory *directory = set->updates[i]->recovery.marker.directory;
        spreads |= directory != NULL && directory != home;
        /* Evidence that stays may lie in such a directory, which then waits for recovery too. */
        if (set->updates[i]->target.request->change == CHANGE_REMOVE_DIRECTORY)
            set->updates[i]->recovery.keeps_evidence |= is_needed;
        if (set->updates[i] != set->host)
            update_forget_plan(set->updates[i]);
        is_needed |= set->updates[i]->recovery.keeps_evidence;
    }
    if (set->host != NULL) {
        set->host->recovery.keeps_evidence |= is_needed; /* or the record would be swept */
        update_forget_plan(set->host);
    }
    /* Otherwise a power cut could bring back a marker whose record is gone. */
    is_needed |= spreads && sync_directories(&set->context->syncer) < 0;
    if (home != NULL && home->can.remote)
        fd_release(&set->record.lock); /* or it would linger under another name */
    if (!is_needed && (set->host == NULL || !set->host->recovery.keeps_evidence))
        (void)!journal_file_remove(&set->context->journal,
                                   &set->record.record); /* or it is litter */
    record_writer_release(&set->record);
    set->host = NULL;
}
