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
    return target->kind == TARGET_FILE && (asked == STRATEGY_ATOMIC || asked == STRATEGY_RENAME) &&
           rename_has_gap(&target->at.walk.target.mount);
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
        set->updates[i]->recorded =
            several || needs_commit(set->updates[i]) || risks_its_name(&set->updates[i]->target);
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

/* Whoever can remove the record can make a half-done set look finished, and so can a power cut. */
static unsigned safety_of(const struct user *caller, const struct directory *directory)
{
    const bool sticky = (directory->node.mode & S_ISVTX) &&
                        (directory->node.uid == 0 || directory->node.uid == caller->uid);
    return (directory->can.in_memory || directory->can.ignores_syncs ? 0U : 8U) +
           (is_ours_alone(caller, &directory->node) || sticky ? 4U : 0U) +
           (directory->can.unstable_inodes ? 0U : 2U) + (directory->can.remote ? 0U : 1U);
}

/* Returns the member beside whose marker the record is to lie, or NULL if it would list none. */
static struct update *choose_home(struct set *set)
{
    const struct user *caller = set->context->caller;
    struct record_writer *writer = &set->record;
    struct update *host = NULL;
    struct listing listing;
    for (size_t i = 0; i < set->count; i++) {
        if (!list(set->updates[i], &listing))
            continue;
        struct directory *directory = marker_directory(&listing);
        if (host == NULL || safety_of(caller, directory) > safety_of(caller, writer->home)) {
            host = listing.update;
            writer->home = directory;
        }
    }
    return host;
}

static int write_record(struct set *set, const struct update *host)
{
    struct journal *journal = &set->context->journal;
    struct record_writer *writer = &set->record;
    struct listing listing;
    record_encode_start(&writer->content, recording_needs_commit(set));
    for (size_t i = 0; i < set->count; i++) {
        if (!list(set->updates[i], &listing))
            continue;
        const struct location *at = &listing.update->target.at;
        listing.member.name = at->walk.name;
        listing.member.made_depth = directory_made_depth(at->directory);
        if (dir_ref_of(at->directory, writer->home, &listing.member.directory) < 0 ||
            backup_describe(listing.update, writer->home, &listing.member.backup) < 0)
            return -1;
        record_encode_member(&writer->content, &listing.member);
    }
    if (record_begin(writer) < 0)
        return -1;
    for (size_t i = 0; i < set->count; i++)
        if (list(set->updates[i], &listing) &&
            marker_place(journal, writer, &listing.update->target.at, listing.copy,
                         &listing.update->recovery.marker) < 0)
            return -1;
    return record_publish(journal, writer, &host->target.at);
}

bool recording_begin(struct set *set)
{
    const struct update *host = choose_home(set);
    if (host == NULL || write_record(set, host) == 0)
        return true;
    if (!place_unusable())
        return fail_system(&set->error, ERROR_IO, "cannot write the record of the write");

    const int errnum = errno;
    record_writer_release(&set->record);
    for (size_t i = 0; i < set->count; i++) {
        struct update *update = set->updates[i];
        (void)!entry_remove(&set->context->journal, &update->recovery.marker); /* or it is litter */
        if (update->state == UPDATE_PREPARED)
            add_warning(
                &update->target, WARNING_NOT_RECOVERABLE,
                "no record of the write can be kept (%s), so after a kill or power cut it is not "
                "taken back as a whole",
                strerror(errnum));
    }
    return true;
}

int recording_end(struct set *set)
{
    if (entry_remove(&set->context->journal, &set->record.record) < 0)
        return -1;
    record_writer_release(&set->record);
    return 0;
}
