#include "recover/apply.h"

#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "fs/lock.h"
#include "recover/backups.h"
#include "recover/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

static int fail_on(struct incident *incident, const char *subject, const char *verb)
{
    const int errnum = errno;
    incident->failed = true;
    free(incident->objection);
    incident->objection = text_format("%s cannot be %s: %s", subject, verb, strerror(errnum));
    errno = errnum;
    return -1;
}

static int classify(struct incident *incident, struct member *member)
{
    if (member->enrolled && incident->start.entry.name != NULL &&
        member_enrol(incident, member) < 0)
        return -1;
    if (!member->enrolled) {
        member->obstacle = copy_string("has no marker that we may trust, so it may have been "
                                       "replaced, or be another user's to recover");
        return 0;
    }
    const bool has_stamps = member->entry != &incident->only;
    const int result = incident->situation.mode == RECOVERY_MODE_DISCARD ||
                               (!has_stamps && member->entry->kind != MEMBER_IN_PLACE)
                           ? 0
                           : incident->ops[member->entry->kind]->classify(incident, member);
    fd_release(&member->copy.fd);
    return result;
}

int incident_classify(struct incident *incident)
{
    for (size_t i = 0; i < incident->count; i++)
        if (classify(incident, &incident->members[i]) < 0)
            return fail_on(incident, incident->members[i].path, "examined");
    return 0;
}

void incident_decide(struct incident *incident)
{
    incident->decision = decide(incident->situation, incident->states, incident->count);
}

static int take_step(struct incident *incident, struct member *member)
{
    const struct member_ops *ops = incident->ops[member->entry->kind];
    if (incident->decision == DECISION_CLEAN_UP)
        return member->state->step != RECOVERY_STEP_KEEP ? ops->save_old(incident, member) : 0;
    if (incident->decision != DECISION_KEEP_NEW && backup_undo(incident, member) < 0)
        return -1;
    switch (member->state->step) {
    case RECOVERY_STEP_KEEP:
        return member->is_moot ? 0 : ops->keep(incident, member);
    case RECOVERY_STEP_RESTORE:
        return ops->undo(incident, member);
    case RECOVERY_STEP_DISPLACE:
        return ops->save_edit(incident, member) < 0 ? -1 : ops->undo(incident, member);
    default:
        return ops->save_old(incident, member);
    }
}

/* While it is locked, a run that gets hold of a member between two of our locks waits for us. */
static void lock_record(struct found_record *found)
{
    const struct directory *home = found->home;
    if (found->entry.name == NULL)
        return;
    found->fd = fd_open(home->fd, found->entry.name,
                        (home->can.remote ? O_RDWR : O_RDONLY) | O_NOFOLLOW | O_NONBLOCK, 0);
    const enum lock_kind kind = lock_kind_for(&home->can);
    if (found->fd >= 0 && lock_try(found->fd, kind) < 0 && errno == EWOULDBLOCK)
        (void)!lock_until(found->fd, &home->can, kind, false, seconds_now() + 1);
}

int incident_resolve(struct incident *incident)
{
    struct journal *journal = incident->journal;
    const enum decision decision = incident->decision;
    lock_record(&incident->record);
    for (size_t i = incident->count; decision != DECISION_DISCARD && i-- > 0;) {
        struct member *member = &incident->members[i];
        if (member->enrolled && take_step(incident, member) < 0)
            return fail_on(incident, member->path, "put back");
        member->resolved = true;
        fd_release(&member->copy.fd);
    }
    /*
     * The flag's removal must be on disk before the undo copies and old files go, even if it was
     * the dead run that removed it. Otherwise a power cut could bring the flag back without them.
     */
    if (sync_directories(journal->syncer) < 0)
        return fail_on(incident, "its directories", "synced");
    if (incident->record.home == NULL || decision == DECISION_ROLL_BACK_PART)
        return 0;
    sync_directory_later(journal->syncer, incident->record.home, -1);
    return journal_file_remove(journal, &incident->record.flag) < 0 ||
                   sync_directories(journal->syncer) < 0
               ? fail_on(incident, "its record", "removed")
               : 0;
}
