#include "write/recover_incident.h"

#include "base/fd.h"
#include "base/text.h"
#include "recover/apply.h"
#include "recover/cleanup.h"
#include "recover/describe.h"
#include "recover/scan.h"
#include "write/content/source.h"
#include "write/examine.h"
#include "write/lock.h"
#include "write/op/op.h"
#include "write/warnings.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

struct attempt {
    struct set *set;
    struct update *start;
    struct incident *incident;
    struct write_request request;  /* takes whatever a name holds as it is */
    struct write_request any_type; /* and even a directory */
    struct target *targets;        /* one for each member, unless the incident is local */
    struct update **updates;       /* for each member, ours for the same file, or NULL */
};

struct incident incident_for(const struct target *target)
{
    static const struct member_ops *const ops[MEMBER_KIND_LIMIT] = {
        [MEMBER_CREATED] = &op_create.recovery,
        [MEMBER_REPLACED] = &op_replace.recovery,
        [MEMBER_IN_PLACE] = &op_in_place.recovery,
        [MEMBER_REMOVED] = &op_remove.recovery,
        [MEMBER_DIRECTORY_MADE] = &op_make_directory.recovery,
        [MEMBER_DIRECTORY_REMOVED] = &op_remove_directory.recovery,
    };
    const enum recovery asked = target->request->recovery;
    return incident_new(&target->context->journal, ops,
                        asked == RECOVERY_FORCE     ? RECOVERY_MODE_FORCE
                        : asked == RECOVERY_DISCARD ? RECOVERY_MODE_DISCARD
                                                    : RECOVERY_MODE_PLAIN);
}

void recovery_fail_to_look(struct target *target)
{
    const bool lacks_descriptors = errno == EMFILE;
    error_set_errno(&target->error, ERROR_NEEDS_RECOVERY,
                    "a write was interrupted, and its files cannot be examined");
    if (lacks_descriptors)
        error_hint(&target->error, "recovery needs an open file for each member and each "
                                   "directory; raise the limit with ulimit -n");
}

bool recovery_fail_to_predict(struct error *error)
{
    error_set(error, ERROR_NEEDS_RECOVERY, 0,
              "a write was interrupted, and a dry run cannot tell what would follow its recovery");
    error_hint(error, "run --recover first");
    return false;
}

/* An entry is a character for the outcome, and then the key. */
static int by_key(const void *left, const void *right)
{
    return strcmp((const char *)left + 1, (const char *)right + 1);
}

/* A missing file is met by its stem. */
static char *log_entry(enum logged outcome, const char *directory, const char *name)
{
    return text_format("%d%s/%s", (int)outcome, directory, temp_name(name, NULL).text);
}

static void log_add(struct context *context, enum logged outcome, const struct directory *directory,
                    const char *name)
{
    char *entry = log_entry(outcome, directory->path, name);
    char **found = tsearch(entry, &context->recovery_log, by_key);
    if (found == NULL)
        memory_exhausted();
    **found = entry[0];
    if (*found != entry)
        free(entry);
}

enum logged recovery_log_find(const struct context *context, const char *directory,
                              const char *name)
{
    AUTO_FREE char *wanted = log_entry(LOGGED_NOT, directory, name);
    char *const *found = tfind(wanted, &context->recovery_log, by_key);
    return found != NULL ? (enum logged)(**found - '0') : LOGGED_NOT;
}

void recovery_log_release(struct context *context)
{
    tdestroy(TAKE(context->recovery_log), free);
}

/* --recover may come to the other members too, and must not judge the write again for each. */
static void log_incident(const struct attempt *attempt, enum logged outcome)
{
    const struct incident *incident = attempt->incident;
    const struct journal_file *files[] = {&incident->record.entry, &incident->record.flag};
    struct context *context = attempt->set->context;
    const enum recovery asked = attempt->start->target.request->recovery;
    if (asked == RECOVERY_BEFORE_WRITE || asked == RECOVERY_OF_LITTER)
        return;
    for (size_t i = 0; i < incident->count; i++) {
        const struct member *member = &incident->members[i];
        if (member->enrolled)
            log_add(context, outcome, member->directory,
                    incident->is_local ? attempt->start->target.at.walk.name : member->entry->name);
    }
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (files[i]->name != NULL)
            log_add(context, outcome, files[i]->directory, files[i]->name);
}

static void unlock_members(const struct attempt *attempt)
{
    for (size_t i = 0; attempt->targets != NULL && i < attempt->incident->count; i++)
        lock_release(&attempt->targets[i]);
}

static void attempt_release(struct attempt *attempt)
{
    unlock_members(attempt);
    for (size_t i = 0; attempt->targets != NULL && i < attempt->incident->count; i++)
        target_release(&attempt->targets[i]);
    free(attempt->targets);
    free(attempt->updates);
}

static bool fail_because_of(const struct attempt *attempt, struct target *member)
{
    struct target *start = &attempt->start->target;
    if (member->moved != NULL)
        target_fail_moved(member);
    errno = member->error.errnum;
    if (errno == EMFILE)
        recovery_fail_to_look(start);
    error_set(&start->error, member->error.code, member->error.errnum,
              "cannot recover an interrupted write, because of %s: %s", member->path,
              member->error.message);
    return false;
}

/* Succeeds without the locks if another run has dealt with the write meanwhile. */
static bool lock_members(struct attempt *attempt)
{
    struct incident *incident = attempt->incident;
    const struct target *start = &attempt->start->target;
    AUTO_FREE struct target **wanted = resize(NULL, incident->count, sizeof(struct target *));
    size_t count = 0;
    struct target *failed = NULL;
    attempt->targets = resize(NULL, incident->count, sizeof *attempt->targets);
    for (size_t i = 0; i < incident->count; i++) {
        struct member *member = &incident->members[i];
        struct target *target = &attempt->targets[i];
        const bool is_directory = member->entry->kind >= MEMBER_DIRECTORY_MADE;
        *target = target_new(member->entry->name,
                             is_directory ? &attempt->any_type : &attempt->request, start->context);
        target->anchor = member->directory;
        member->at = &target->at;
        if (!member->enrolled)
            continue;
        /* A name that holds a directory or a stream now cannot be locked, and is left alone. */
        member->enrolled = target_examine(target) && target->kind != TARGET_STREAM;
        if (member->enrolled)
            wanted[count++] = target;
        else if (target->error.errnum == EMFILE)
            failed = target;
        fd_release(&target->at.walk.fd);
    }
    const size_t locked = failed == NULL ? lock_all(wanted, count) : count;
    failed = locked < count ? wanted[locked] : failed;
    return failed == NULL || !incident_is_current(incident) || fail_because_of(attempt, failed);
}

static int name_order(const struct directory *directory, const char *name,
                      const struct update *update)
{
    const struct location *at = &update->target.at;
    const int order = node_order(&directory->node, &at->directory->node);
    return order != 0 ? order : strcmp(name, at->walk.name);
}

static int by_name(const void *left, const void *right)
{
    const struct location *at = &(*(struct update *const *)left)->target.at;
    return name_order(at->directory, at->walk.name, *(struct update *const *)right);
}

static int by_member_name(const void *key, const void *update)
{
    const struct member *member = key;
    return name_order(member->directory, member->entry->name, *(struct update *const *)update);
}

/* A producer or a command may have made its content from a torn file. */
static bool supersedes(const struct update *update, const struct member *member)
{
    const struct write_request *request = update->target.request;
    return request_replaces_whole(request) &&
           (member->state->condition != CONDITION_TORN || digest_present(&request->if_match) ||
            (request->input != INPUT_EXEC && !source_may_have_read_target(update)));
}

/* Finds the updates of ours for each member, and whether they bring whole new content for it. */
static void match_updates(struct attempt *attempt)
{
    const struct set *set = attempt->set;
    const struct incident *incident = attempt->incident;
    const struct location *start = &attempt->start->target.at;
    const size_t most = incident->is_local ? 0 : set->count;
    AUTO_FREE struct update **ours = resize(NULL, most + 1, sizeof(struct update *));
    size_t count = 0;
    for (size_t i = 0; i < most; i++)
        if (update_is_active(set->updates[i]) && set->updates[i]->target.at.directory != NULL)
            ours[count++] = set->updates[i];
    qsort(ours, count, sizeof(struct update *), by_name);

    attempt->updates = resize(NULL, incident->count, sizeof(struct update *));
    for (size_t i = 0; i < incident->count; i++) {
        const struct member *member = &incident->members[i];
        const bool is_start =
            incident->is_local || (member->enrolled && member->entry->kind == MEMBER_IN_PLACE &&
                                   start->walk.end == WALK_FOUND &&
                                   node_same(location_node(member->at), location_node(start)));
        struct update *const *found =
            is_start ? &attempt->start
            : member->directory != NULL
                ? bsearch(member, ours, count, sizeof(struct update *), by_member_name)
                : NULL;
        attempt->updates[i] = found != NULL ? *found : NULL;
        member->state->has_successor = found != NULL && supersedes(attempt->updates[i], member);
    }
}

static enum recovery_result fail_unresolved(const struct attempt *attempt)
{
    incident_explain_failure(attempt->incident, &attempt->start->target.error);
    log_incident(attempt, LOGGED_FAILED);
    return RECOVERY_FAILED;
}

static enum recovery_result predict(const struct attempt *attempt)
{
    const struct incident *incident = attempt->incident;
    struct target *target = &attempt->start->target;
    const bool is_write = target->request->recovery == RECOVERY_BEFORE_WRITE;
    AUTO_FREE char *plan = incident_describe_plan(incident);
    add_warning(target, WARNING_RECOVERED, "%s", plan);
    if (incident->decision == DECISION_REFUSE || incident->decision == DECISION_ROLL_BACK_PART)
        return fail_unresolved(attempt);
    if (is_write && incident_changes_files(incident)) {
        (void)recovery_fail_to_predict(&target->error);
        return RECOVERY_FAILED;
    }
    target->recovered = !is_write;
    log_incident(attempt, LOGGED_REPORTED);
    return RECOVERY_DEFERRED;
}

static void report(const struct attempt *attempt)
{
    const struct incident *incident = attempt->incident;
    struct target *target = &attempt->start->target;
    bool changed = false;
    for (size_t i = 0; i < incident->count; i++) {
        const struct member *member = &incident->members[i];
        const bool restored = member->resolved && step_changes_file(member->state->step);
        changed |= restored || member->attributes_changed || member->saved_edit != NULL ||
                   member->saved_old != NULL;
        if (member->has_wanted)
            warn_of_attributes(target, incident->count > 1 ? member->path : NULL, member->wanted,
                               attributes_of(location_node(member->at)));
        if (restored && member->state->condition == CONDITION_TORN && attempt->updates[i] != NULL)
            attempt->updates[i]->input.may_be_stale =
                source_may_have_read_target(attempt->updates[i]);
    }
    AUTO_FREE char *outcome = incident_describe_outcome(incident);
    const bool is_moot = incident->count == 1 && incident->members[0].is_moot;
    if (changed)
        announce_change(target, WARNING_RECOVERED, outcome);
    else if (!incident->failed && incident->decision != DECISION_ROLL_BACK_PART)
        add_warning(target, is_moot ? WARNING_UNDO_DROPPED : WARNING_RECOVERED, "%s", outcome);
    for (size_t i = 0; i < incident->note_count; i++)
        announce_change(target, WARNING_UNDO_LEFT, incident->notes[i]);
}

static enum recovery_result carry_out(const struct attempt *attempt)
{
    struct incident *incident = attempt->incident;
    struct target *start = &attempt->start->target;
    memory_set_exit_status(EXIT_MAYBE_MIXED);
    const bool resolved = incident_resolve(incident) == 0;
    memory_set_exit_status(EXIT_FAILED);
    for (size_t i = 0; resolved && attempt->targets != NULL && i < incident->count; i++) {
        struct member *member = &incident->members[i];
        if (member->enrolled && step_changes_file(member->state->step) && member->at->fd < 0)
            lock_take_again(&attempt->targets[i]);
        member->enrolled &= member->at->directory != NULL;
        struct sweep sweep = target_sweep(&attempt->targets[i]);
        sweep.vouched = true;
        if (member->enrolled)
            lock_sweep(&attempt->targets[i], &sweep);
        /* A lock file would keep a directory from going. Other runs wait for the record. */
        if (member_goes(member->entry->kind) && !step_changes_file(member->state->step))
            lock_release(&attempt->targets[i]);
    }
    const int errnum = resolved && incident_clean_up(incident) < 0 ? errno : 0;
    report(attempt);
    if (!resolved || incident->decision == DECISION_ROLL_BACK_PART)
        return fail_unresolved(attempt);

    log_incident(attempt, LOGGED_RESOLVED);
    start->recovered = start->request->recovery != RECOVERY_BEFORE_WRITE;
    unlock_members(attempt);
    if (incident->decision == DECISION_ROLL_BACK || incident->decision == DECISION_CLEAN_UP)
        incident_remove_directories(incident);
    if (errnum == 0)
        return RECOVERY_DONE;
    errno = errnum;
    error_set_errno(&start->error, start->recovered ? ERROR_SYNC_FAILED : ERROR_IO,
                    "cannot sync the end of an interrupted write");
    return RECOVERY_FAILED;
}

static enum recovery_result run(struct attempt *attempt, bool has_input)
{
    struct incident *incident = attempt->incident;
    const struct target *start = &attempt->start->target;
    const bool is_set = incident->start.entry.name != NULL;
    if (incident->is_local)
        incident->members[0].at = &attempt->start->target.at;
    else if (!lock_members(attempt))
        return RECOVERY_FAILED;
    if (!incident_is_current(incident)) {
        /* Our lock files may have kept the other run from removing those that are empty. */
        unlock_members(attempt);
        if (!start->context->read_only)
            incident_remove_directories(incident);
        return RECOVERY_OVERTAKEN;
    }
    if (incident_classify(incident) < 0) {
        if (errno == EMFILE)
            recovery_fail_to_look(&attempt->start->target);
        return fail_unresolved(attempt);
    }
    match_updates(attempt);
    incident_decide(incident);

    /* Alone, a file keeps its undo copy until the new content stands. */
    if (incident_has_step(incident, RECOVERY_STEP_SUPERSEDE) && !(is_set && has_input))
        return RECOVERY_DEFERRED;
    if (start->request->recovery == RECOVERY_OF_LITTER &&
        incident->states[0].condition != CONDITION_OLD)
        return RECOVERY_DEFERRED;
    return start->context->read_only               ? predict(attempt)
           : incident->decision == DECISION_REFUSE ? fail_unresolved(attempt)
                                                   : carry_out(attempt);
}

enum recovery_result recover_incident(struct set *set, struct update *start,
                                      struct incident *incident, bool has_input)
{
    struct context *context = set->context;
    AUTO(attempt_release)
    struct attempt attempt = {set, start, incident, .request = WRITE_REQUEST_INIT};
    attempt.request.symlinks = SYMLINKS_REPLACE;
    attempt.request.special = SPECIAL_REPLACE;
    attempt.request.no_lock = start->target.request->no_lock;
    attempt.any_type = attempt.request;
    attempt.any_type.change = CHANGE_REMOVE;
    attempt.any_type.recovery = RECOVERY_ONLY;
    const bool several = context->several;
    context->several |= incident->count > 1;
    const enum recovery_result result = run(&attempt, has_input);
    context->several = several;
    return result;
}
