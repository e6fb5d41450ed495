#include "write/recover_set.h"

#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "write/dead_member.h"
#include "write/descriptors.h"
#include "write/examine.h"
#include "write/lock.h"
#include "write/recover.h"
#include "write/warnings.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

struct recovery_run {
    struct set *set;
    struct lead *lead;
    struct found_record *found;
    enum recovery mode;
    char *record_path;

    struct write_request request; /* takes whatever a name holds as it is */
    struct dead_member *members;
    size_t count;
    char *objection; /* why nothing can be done, as a clause; or NULL */
};

static void run_release(struct recovery_run *run)
{
    for (size_t i = 0; i < run->count; i++) {
        lock_release(&run->members[i].target);
        target_release(&run->members[i].target);
    }
    free(run->members);
    free(run->objection);
    free(run->record_path);
}

static bool object(struct recovery_run *run, const struct dead_member *member, const char *what)
{
    const struct target *target = &member->target;
    AUTO_FREE char *path = target->anchor != NULL ? path_join(target->anchor->path, target->path)
                                                  : copy_string(target->path);
    if (run->objection == NULL)
        run->objection = text_format("%s %s", path, what);
    return false;
}

static bool object_errno(struct recovery_run *run, const struct dead_member *member,
                         const char *verb)
{
    AUTO_FREE char *what = text_format("cannot be %s: %s", verb, strerror(errno));
    return object(run, member, what);
}

/* The way that led us to the marker may be the only one: its directory may have been renamed. */
static bool is_start(const struct recovery_run *run, const struct record_member *entry)
{
    const struct lead *lead = run->lead;
    const struct location *at = &lead->start->target.at;
    if (lead->in_place != (entry->kind == MEMBER_IN_PLACE))
        return false;
    if (lead->in_place && run->found->record.count == 1)
        return true;
    const struct dir_ref where = entry->directory;
    const bool same_directory =
        where.path[0] == '\0' ? at->directory == run->found->home
        : where.binding.born_seconds != 0
            ? binding_holds(where.binding, &at->directory->node, &at->directory->can)
            : strcmp(where.path, at->directory->path) == 0;
    return same_directory &&
           strcmp(temp_name(entry->name, NULL).text, temp_name(at->walk.name, NULL).text) == 0;
}

static void locate(struct recovery_run *run, const struct record_member *entry)
{
    struct context *context = run->set->context;
    const struct target *start = &run->lead->start->target;
    struct dead_member *member = &run->members[run->count++];
    const bool starts = is_start(run, entry);
    const bool own_way = starts && run->lead->in_place;
    *member = (struct dead_member){entry, &run->lead->record, run->found->home,
                                   .target = target_new(own_way ? start->path : entry->name,
                                                        own_way ? start->request : &run->request,
                                                        context)};
    struct target *target = &member->target;
    if (!own_way) {
        char *objection = NULL;
        target->anchor = starts ? start->at.directory
                                : dir_ref_open(&context->journal, entry->directory,
                                               run->found->home, &objection);
        if (run->objection == NULL)
            run->objection = TAKE(objection);
        free(objection);
        if (target->anchor == NULL)
            return;
    }
    /* What cannot be examined has no marker either. */
    if (!target_examine(target) || target->kind == TARGET_STREAM)
        location_release(&target->at);
    else if (dead_member_check(member) < 0)
        (void)object_errno(run, member, "examined");
}

static bool covers_start(const struct recovery_run *run)
{
    const struct location *start = &run->lead->start->target.at;
    for (size_t i = 0; i < run->count; i++) {
        const struct dead_member *member = &run->members[i];
        if (member->marked && (is_start(run, member->entry) ||
                               (run->lead->in_place &&
                                node_same(target_node(&member->target), location_node(start)))))
            return true;
    }
    return false;
}

static bool record_is_there(const struct recovery_run *run)
{
    const struct entry *entry = &run->found->entry;
    struct node node;
    return node_at(entry->directory->fd, entry->name, &node) == 0 || errno != ENOENT;
}

/* Succeeds without the locks if another run has settled the set meanwhile. */
static bool lock_members(struct recovery_run *run)
{
    AUTO_FREE struct target **targets = resize(NULL, run->count, sizeof(struct target *));
    size_t count = 0;
    for (size_t i = 0; i < run->count; i++)
        if (run->members[i].marked)
            targets[count++] = &run->members[i].target;
    const size_t failed = lock_all(targets, count);
    if (failed == count || !record_is_there(run))
        return true;
    struct target *target = targets[failed];
    if (target->moved != NULL)
        target_fail_moved(target);
    error_set(&run->lead->start->target.error, target->error.code, target->error.errnum,
              "cannot recover an interrupted write, because of %s: %s", target->path,
              target->error.message);
    return false;
}

/* While it is locked, a run that gets hold of a member in passing lets go of it again. */
static void lock_record(struct recovery_run *run)
{
    struct found_record *found = run->found;
    const struct directory *home = found->entry.directory;
    found->fd = fd_open(home->fd, found->entry.name,
                        (home->can.remote ? O_RDWR : O_RDONLY) | O_NOFOLLOW | O_NONBLOCK, 0);
    const enum lock_kind kind = lock_kind_for(&home->can);
    if (found->fd >= 0 && lock_try(found->fd, kind) < 0 && errno == EWOULDBLOCK)
        (void)!lock_until(found->fd, &home->can, kind, false, seconds_now() + 1);
}

/* The update of ours that brings whole new content for the member, or NULL. */
static struct update *find_successor(const struct recovery_run *run,
                                     const struct dead_member *member)
{
    const struct location *dead = &member->target.at;
    for (size_t i = 0; i < run->set->count && dead->directory != NULL; i++) {
        struct update *update = run->set->updates[i];
        const struct write_request *request = update->target.request;
        const struct location *at = &update->target.at;
        if (update_is_active(update) && at->directory != NULL &&
            ((at->directory == dead->directory && strcmp(at->walk.name, dead->walk.name) == 0) ||
             (run->lead->in_place && update == run->lead->start &&
              node_same(location_node(at), location_node(dead)))))
            return run->mode == RECOVERY_BEFORE_WRITE && !request_builds_on_old(request) &&
                           request->existence != EXISTENCE_IF_MISSING &&
                           request->existence != EXISTENCE_NO_CLOBBER
                       ? update
                       : NULL;
    }
    return NULL;
}

struct ruling {
    bool keep_new;
    bool any_changed; /* some member is not old */
    bool superseded;  /* some edited member is left for whole new content */
    bool lost;        /* some member stays as it is, since nothing else can be done */
};

static bool rule(struct recovery_run *run, struct ruling *ruling)
{
    const bool forcing = run->mode == RECOVERY_FORCE;
    *ruling = (struct ruling){.keep_new = !run->found->record.needs_commit};
    for (size_t i = 0; i < run->count; i++) {
        struct dead_member *member = &run->members[i];
        if (dead_member_judge(member, forcing) < 0)
            return object_errno(run, member, "examined");
        ruling->keep_new &= member->standing == STANDING_NEW;
        ruling->any_changed |= member->standing != STANDING_OLD;
        if (member->standing < STANDING_EDITED)
            continue;
        const bool edited = member->standing == STANDING_EDITED;
        if (find_successor(run, member) != NULL) {
            member->superseded = true;
            ruling->superseded = true;
        } else if (!forcing) {
            return object(run, member, edited ? "has been edited since" : member->why_lost);
        } else {
            ruling->lost |= !edited;
        }
    }
    return true;
}

/* Our own locks may lie in them. */
static void remove_made_directories(struct recovery_run *run)
{
    for (size_t i = 0; i < run->count; i++)
        lock_release(&run->members[i].target);
    for (size_t i = run->count; run->mode != RECOVERY_DISCARD && i-- > 0;)
        dead_member_remove_directories(&run->members[i]);
}

static bool spare_backup(struct recovery_run *run, struct dead_member *member)
{
    AUTO(entry_release) struct entry spared = {0};
    if (dead_member_spare_backup(member, &spared) < 0)
        return object_errno(run, member, "put aside");
    if (spared.name != NULL)
        add_warning(&run->lead->start->target, WARNING_UNDO_LEFT,
                    "the backup of %s cannot be given its name, and is kept as %s in %s",
                    member->target.at.walk.name, spared.name, spared.directory->path);
    return true;
}

static bool carry_out(struct recovery_run *run, const struct ruling *ruling)
{
    struct context *context = run->set->context;
    for (size_t i = run->count; run->mode != RECOVERY_DISCARD && i-- > 0;)
        if (dead_member_settle(&run->members[i], ruling->keep_new, run->mode == RECOVERY_FORCE,
                               &run->lead->start->target) < 0)
            return object_errno(run, &run->members[i], "put back");
    for (size_t i = 0; (ruling->superseded || ruling->lost) && i < run->count; i++) {
        struct dead_member *member = &run->members[i];
        if (!spare_backup(run, member))
            return false;
        struct update *successor = member->superseded ? find_successor(run, member) : NULL;
        if (successor != NULL &&
            dead_member_spare_old_file(member, &successor->recovery.superseded) < 0)
            return object_errno(run, member, "put aside");
    }
    if (sync_directories(&context->syncer) < 0 ||
        entry_remove(&context->journal, &run->found->entry) < 0 ||
        sync_directories(&context->syncer) < 0) {
        run->objection = text_format("its record cannot be removed: %s", strerror(errno));
        return false;
    }
    fd_release(&run->found->fd);

    for (size_t i = 0; i < run->count; i++)
        dead_member_clear(&run->members[i]);
    (void)!sync_directories(&context->syncer); /* what comes back has no record, and is litter */
    if (!ruling->keep_new)
        remove_made_directories(run);
    return true;
}

static void report(const struct recovery_run *run, const struct ruling *ruling)
{
    const char *outcome =
        run->mode == RECOVERY_DISCARD ? "the record is discarded, and everything kept as it is"
        : ruling->superseded
            ? "what was edited since is left for the new content, and the rest is old"
        : ruling->lost        ? "the old content is restored, but for what has no way back"
        : ruling->keep_new    ? "the new content is whole, and stays"
        : ruling->any_changed ? "the old content is restored"
                              : "the old content is whole, and stays";
    AUTO_FREE char *text = run->count > 1
                               ? text_format("in a set of %zu files, %s", run->count, outcome)
                               : copy_string(outcome);
    report_recovery(run->lead->start, WARNING_RECOVERED, "record", run->record_path, text);

    /* --recover may have been given the other members too. */
    struct context *context = run->set->context;
    for (size_t i = 0; run->mode != RECOVERY_BEFORE_WRITE && i < run->count; i++) {
        if (!run->members[i].marked || run->members[i].target.at.directory == NULL)
            continue;
        context->settled = grow(context->settled, context->settled_count, sizeof(char *));
        context->settled[context->settled_count++] = location_real_path(&run->members[i].target.at);
    }
    if (context->settled_count > 0)
        qsort(context->settled, context->settled_count, sizeof(char *), text_order);
}

static enum settlement refuse(const struct recovery_run *run, bool can_force)
{
    struct error *error = &run->lead->start->target.error;
    if (run->count > 1)
        error_set(error, ERROR_NEEDS_RECOVERY, 0,
                  "a write of %zu files was interrupted, and %s; the record is %s", run->count,
                  run->objection, run->record_path);
    else
        error_set(error, ERROR_NEEDS_RECOVERY, 0, "a write was interrupted, and %s",
                  run->objection);
    error_hint(error, "--recover=discard keeps everything as it is%s",
               can_force ? ", and --recover=force restores what was there before that write" : "");
    return SETTLEMENT_FAILED;
}

/* Without the record, the markers that are out of our reach are litter. */
static enum settlement discard_unread(struct recovery_run *run)
{
    struct context *context = run->set->context;
    struct lead *lead = run->lead;
    AUTO_FREE char *path = path_join(lead->marker.directory->path, lead->marker.name);
    report_recovery(lead->start, WARNING_RECOVERED, "marker", path,
                    "it is discarded, and the file kept as it is");
    if (context->read_only)
        return SETTLEMENT_DEFERRED;
    if (entry_remove(&context->journal, &run->found->entry) == 0 &&
        sync_directories(&context->syncer) == 0 &&
        entry_remove(&context->journal, &lead->marker) == 0)
        return SETTLEMENT_DONE;
    error_set_errno(&lead->start->target.error, ERROR_NEEDS_RECOVERY, "cannot discard %s", path);
    return SETTLEMENT_FAILED;
}

static enum settlement settle(struct recovery_run *run, bool final)
{
    const struct record *record = &run->found->record;
    const bool discarding = run->mode == RECOVERY_DISCARD;
    run->record_path = path_join(run->found->home->path, run->found->entry.name);
    run->members = resize(NULL, record->count, sizeof *run->members);
    for (size_t i = 0; i < record->count; i++)
        locate(run, &record->members[i]);
    if (!record_is_there(run))
        return SETTLEMENT_DONE;
    if (!covers_start(run)) {
        if (run->objection == NULL)
            run->objection = copy_string("its record does not name this file");
        entry_release(&run->found->entry); /* it is some other file's, and stays */
        return discarding ? discard_unread(run) : refuse(run, false);
    }
    if (run->objection != NULL && !discarding)
        return refuse(run, false);

    if (!lock_members(run))
        return SETTLEMENT_FAILED;
    if (!record_is_there(run)) {
        /* Our waiting may have kept the other run from removing those that are empty. */
        if (!run->set->context->read_only)
            remove_made_directories(run);
        return SETTLEMENT_DONE;
    }
    struct ruling ruling = {0};
    if (!discarding && !rule(run, &ruling))
        return refuse(run, true);
    if (ruling.superseded && !final)
        return SETTLEMENT_DEFERRED;
    if (!run->set->context->read_only) {
        free(TAKE(run->objection));
        lock_record(run);
        memory_set_exit_status(EXIT_MAYBE_MIXED);
        const bool done = carry_out(run, &ruling);
        memory_set_exit_status(EXIT_FAILED);
        if (!done)
            return refuse(run, false);
    }
    report(run, &ruling);
    return run->set->context->read_only ? SETTLEMENT_DEFERRED : SETTLEMENT_DONE;
}

enum settlement recover_set(struct set *set, struct lead *lead, struct found_record *found,
                            bool final)
{
    const struct write_request *asked = lead->start->target.request;
    AUTO(run_release)
    struct recovery_run run = {set, lead, found, asked->recovery, .request = WRITE_REQUEST_INIT};
    run.request.symlinks = SYMLINKS_REPLACE;
    run.request.special = SPECIAL_REPLACE;
    run.request.no_lock = asked->no_lock;
    if (found->state == RECORD_UNUSABLE) {
        run.objection = TAKE(found->objection);
        return run.mode == RECOVERY_DISCARD ? discard_unread(&run) : refuse(&run, false);
    }

    struct context *context = set->context;
    const bool several = context->several;
    context->several |= found->record.count > 1;
    if (context->several)
        (void)descriptors_raise(context);
    const enum settlement settlement = settle(&run, final);
    context->several = several;
    return settlement;
}
