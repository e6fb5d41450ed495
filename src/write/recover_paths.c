#include "write/recover_paths.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "recover/listing.h"
#include "write/commit.h"
#include "write/examine.h"
#include "write/lock.h"
#include "write/outcome.h"
#include "write/recover_incident.h"
#include "write/recovery.h"
#include "write/warnings.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

struct recovery_run {
    const struct write_order *order;
    const struct write_request *request;
    struct context *context;
    struct write_results *results;
    bool all_files; /* a state directory holds evidence, which no listing of the tree would show */
};

enum role {
    NAMED,          /* by the user */
    NAMED_IN_PLACE, /* and its directory was there when the run began */
    FOUND,          /* under a directory, so it is reported only if there is something to say */
};

/* So that a tree of any size fits a small limit of open files. */
static void close_directories(struct context *context)
{
    enum {
        MOST_OPEN = 32
    };
    if (context->directories.last == NULL || context->directories.last->serial < MOST_OPEN)
        return;
    directories_release(&context->directories);
    memset(context->journal.states, 0, sizeof context->journal.states);
}

static bool has_nothing_to_write(struct update *update)
{
    return lock_check_strength(&update->target);
}

static bool examine(struct update *update)
{
    return target_examine(&update->target);
}

/* A write that has been reported from another member is not judged again. */
static bool try_recovery(struct set *set, enum logged *logged)
{
    struct update *update = set->updates[0];
    struct target *target = &update->target;
    if (!set_step(set, (struct step_spec){UPDATE_NAMED, examine, UPDATE_EXAMINED, .verb = NULL}))
        return false;
    if (target->at.directory != NULL && !target->recovered)
        *logged = recovery_log_find(set->context, target->at.directory->path, target->at.walk.name);
    if (*logged == LOGGED_FAILED)
        return fail(&target->error, ERROR_NEEDS_RECOVERY, 0,
                    "it belongs to an interrupted write that could not be recovered");
    if (*logged == LOGGED_REPORTED)
        update_enter(update, UPDATE_UNCHANGED);
    return hold_all(set) && set_step(set, (struct step_spec){UPDATE_LOCKED, has_nothing_to_write,
                                                             UPDATE_UNCHANGED, .verb = NULL});
}

/* Returns whether all of the file's evidence should be gone now. */
static bool recover_file(const struct recovery_run *run, const char *path, enum role role)
{
    struct context *context = run->context;
    AUTO(set_release) struct set set = {run->order, context, .record = RECORD_WRITER_INIT};
    struct update *update = set_add(&set, path, run->request);
    struct target *target = &update->target;
    enum logged logged = LOGGED_NOT;
    context->lock_deadline.since = 0;
    bool succeeded = try_recovery(&set, &logged);
    while (!succeeded && set_starts_again(&set))
        succeeded = try_recovery(&set, &logged);

    /* A set that goes back takes the directories that were made for it along. */
    if (target->error.code == ERROR_PARENT_MISSING && role != NAMED) {
        error_clear(&target->error);
        target->kind = TARGET_MISSING;
        update_enter(update, UPDATE_UNCHANGED);
        succeeded = true;
    }
    const bool is_news =
        role != FOUND || (logged <= LOGGED_RESOLVED && (!succeeded || target->warnings.count > 0));
    target->recovered |= succeeded && logged != LOGGED_NOT;
    if (succeeded && is_news)
        commit_finish(&set);
    if (succeeded && role != FOUND && target->at.directory != NULL)
        context_note_litter(context, target->at.directory);
    update_unlock(update);
    (void)!sync_directories(&context->syncer); /* nothing that was promised hangs on it */
    if (is_news) {
        outcome_derive(&set, succeeded, run->results);
        run->results->members[run->results->count - 1].error_was_told = logged == LOGGED_FAILED;
    }
    return succeeded && !(context->read_only && target->recovered);
}

static void deal_with_orphan(const struct recovery_run *run, const char *path, int directory,
                             const struct leftover *orphan)
{
    struct context *context = run->context;
    const bool is_idle = leftover_is_idle_record(orphan, directory);
    /* Without the locks, a living run's evidence may look the same. */
    const bool goes =
        !run->request->no_lock && (is_idle || run->request->recovery == RECOVERY_DISCARD);
    struct target target = target_new(path, run->request, context);
    AUTO_FREE char *owner = user_label(orphan->node->uid);
    if (!goes) {
        error_set(&target.error, ERROR_NEEDS_RECOVERY, 0,
                  "this is left from an interrupted write, and belongs to %s; its file is gone or "
                  "lies elsewhere, or that user may not write it",
                  owner);
        error_hint(&target.error, "that user's own --recover may resolve it; --recover=discard on "
                                  "its directory removes it, with any old content in it");
    } else if (!context->read_only && RETRY(unlinkat(directory, orphan->name, 0)) < 0 &&
               errno != ENOENT) {
        error_set_errno(&target.error, ERROR_NEEDS_RECOVERY, "cannot remove it");
    } else {
        add_warning(&target, WARNING_UNDO_DROPPED,
                    "this is left from an interrupted write, and %s removed",
                    context->read_only ? "would be" : "is");
    }
    results_add(run->results, (struct write_result){
                                  TAKE(target.path),
                                  target.error.code == ERROR_NONE ? ACTION_RECOVERED : ACTION_NONE,
                                  .warnings = target.warnings, .error = target.error});
}

/* Returns whether all are clear. The evidence of one that is not has been reported, and is no
 * orphan. */
static bool recover_files(const struct recovery_run *run, const char *path,
                          struct leftovers *leftovers, bool nameless_litter)
{
    bool all_clear = true;
    for (size_t i = 0, next; i < leftovers->count && signals_pending() == 0; i = next) {
        next = leftovers_next_file(leftovers, i);
        const char *file = leftovers->items[i].file;
        bool is_nameless_litter = file != NULL && temp_name_is_stem(file);
        for (size_t j = i; j < next; j++)
            is_nameless_litter &= !leftovers->items[j].is_evidence;
        if (file == NULL || is_nameless_litter != nameless_litter)
            continue;
        AUTO_FREE char *file_path = path_join(path, file);
        const bool is_clear = recover_file(run, file_path, FOUND);
        close_directories(run->context);
        for (size_t j = i; j < next; j++)
            leftovers->items[j].is_evidence &= is_clear;
        all_clear &= is_clear;
    }
    return all_clear;
}

/* `fd` is open on the directory that the user knows as `path`, and that has no link in `real`. */
static int recover_directory(const struct recovery_run *run, int fd, const char *path,
                             const char *real)
{
    AUTO(object_release) struct object object = {0};
    if (object_of(fd, real, false, &object) < 0)
        return -1;
    const struct abilities can = abilities_of(&object);
    AUTO(leftovers_release) struct leftovers leftovers = {0};
    if (leftovers_list(fd, &can, run->all_files, &leftovers) < 0)
        return -1;
    /*
     * A set may own litter that has no file's name, so that goes last, and only if nothing is
     * left.
     */
    if (recover_files(run, path, &leftovers, false))
        (void)recover_files(run, path, &leftovers, true);
    const bool finds_orphans = run->request->recovery != RECOVERY_OF_LITTER;
    for (size_t i = 0; finds_orphans && i < leftovers.count && signals_pending() == 0; i++) {
        const struct leftover *item = &leftovers.items[i];
        if (!leftover_is_orphan(item, fd, &can) ||
            recovery_log_find(run->context, real, item->name) != LOGGED_NOT)
            continue;
        AUTO_FREE char *orphan_path = path_join(path, item->name);
        deal_with_orphan(run, orphan_path, fd, item);
    }
    return 0;
}

struct queue {
    char **paths; /* of directories, from the top */
    size_t count;
};

/*
 * Returns whether the directory holds a working file. No entry is examined if its type is
 * listed.
 */
static int list_directory(int fd, const char *relative, struct queue *queue)
{
    AUTO(dir_release) struct dir *dir = dir_from_fd(fd_duplicate(fd));
    bool has_working_file = false;
    int more = dir != NULL ? 1 : -1;
    while (more > 0 && (more = dir_fill(dir)) > 0) {
        const struct dirent64 *entry = dir_next_buffered(dir);
        struct node node;
        has_working_file |= text_starts_with(entry->d_name, TEMP_PREFIX);
        if (temp_name_has_stem(entry->d_name) ||
            (entry->d_type != DT_DIR &&
             (entry->d_type != DT_UNKNOWN || node_at(fd, entry->d_name, &node) < 0 ||
              !S_ISDIR(node.mode))))
            continue;
        queue->paths = grow(queue->paths, queue->count, sizeof *queue->paths);
        queue->paths[queue->count++] = path_join(relative, entry->d_name);
    }
    return more < 0 ? -1 : has_working_file;
}

static char *path_from(const char *top, const char *relative)
{
    return relative[0] != '\0' ? path_join(top, relative) : copy_string(top);
}

/* A directory that cannot be listed is reported, and keeps no other from being recovered. */
static void recover_tree(const struct recovery_run *run, const char *path, const struct walk *top)
{
    const size_t own_result = run->results->count;
    results_add(run->results, (struct write_result){copy_string(path), .action = ACTION_UNCHANGED});
    AUTO_FREE char *real_top = root_real_path(top->target.root, top->target.path);
    struct error error = {0};
    struct queue queue = {grow(NULL, 0, sizeof(char *)), 1};
    queue.paths[0] = copy_string("");
    for (size_t i = 0; i < queue.count; i++) {
        AUTO_FREE char *relative = queue.paths[i];
        AUTO_FREE char *shown = path_from(path, relative);
        AUTO_FREE char *real = path_from(real_top, relative);
        if (!check_not_stopped(&error))
            continue;
        /* No target could have a path so long, and the limit keeps each descent short. */
        errno = ENAMETOOLONG;
        AUTO_CLOSE int fd = strlen(relative) < PATH_MAX
                                ? fd_open_below(top->fd, relative, O_RDONLY | O_DIRECTORY)
                                : -1;
        const int has_work = fd < 0 ? -1 : list_directory(fd, relative, &queue);
        if ((has_work < 0 ||
             ((has_work || run->all_files) && recover_directory(run, fd, shown, real) < 0)) &&
            errno != ENOENT)
            error_set_errno(&error, ERROR_INPUT_FAILED, "cannot list %s", shown);
    }
    free(queue.paths);
    run->results->members[own_result].error = error;
    if (error.code != ERROR_NONE)
        run->results->members[own_result].action = ACTION_NONE;
}

static bool state_holds_evidence(struct journal *journal)
{
    const struct location in_memory = {.can.in_memory = true};
    for (enum place_kind kind = PLACE_STATE; kind <= PLACE_MEMORY_STATE; kind++) {
        struct place place;
        AUTO(dir_release)
        struct dir *dir = place_open(&place, journal, kind, &in_memory, false) == 0
                              ? dir_open(place.directory->fd, ".")
                              : NULL;
        for (const char *name; (name = dir_next_name(dir)) != NULL;)
            if (name_is_evidence(name))
                return true;
    }
    return false;
}

static void recover_name(struct recovery_run run, const char *path)
{
    struct write_request any_type = *run.request;
    any_type.change = CHANGE_REMOVE;
    run.request = &any_type;
    (void)recover_file(&run, path, FOUND);
}

bool recover_name_first(const struct set *set, struct target *asker, const char *path,
                        struct error *error)
{
    struct context *context = set->context;
    struct write_request request = WRITE_REQUEST_INIT;
    request.recovery = RECOVERY_ONLY;
    request.symlinks = asker->request->symlinks;
    request.no_lock = asker->request->no_lock;

    AUTO(write_results_release) struct write_results results = {0};
    const bool several = context->several;
    context->several = false;
    recover_name((struct recovery_run){set->order, &request, context, &results, false}, path);
    context->several = several;
    if (results.count == 0)
        return true;

    struct write_result *result = &results.members[0];
    warnings_move(&asker->warnings, &result->warnings);
    if (result->error.code != ERROR_NONE)
        *error = error_copy(&result->error);
    else if (context->read_only && result->action == ACTION_RECOVERED)
        (void)recovery_fail_to_predict(error);
    if (error->code == ERROR_SYNC_FAILED) /* which would say that the write itself is done */
        error->code = ERROR_IO;
    return error->code == ERROR_NONE;
}

/* A link or a directory may be a member itself, beside what it leads to or holds. */
static void recover_own_name(const struct recovery_run *run, const char *path)
{
    AUTO_FREE char *name = copy_string(path);
    for (char *end = strchr(name, '\0'); end > name + 1 && end[-1] == '/';)
        *--end = '\0';
    AUTO(walk_release)
    struct walk walk =
        walk_path(name, (struct walk_options){.keep_last_link = true, .root = run->context->root});
    struct node marker;
    if (walk.end == WALK_FOUND && !S_ISREG(walk.target.node.mode) &&
        node_at(walk.directory_fd, temp_name(walk.name, ROLE_MARKER).text, &marker) == 0)
        recover_name(*run, name);
}

static struct walk walk_to(struct target *target)
{
    struct walk walk = WALK_INIT;
    if (!target_walk(target, target->path, PATH_OF_TARGET, &walk))
        walk.end = WALK_FAILED;
    return walk;
}

void recover_paths(const struct set *named, struct write_results *results)
{
    struct context *context = named->context;
    struct recovery_run run = {named->order, &named->order->parts[0].request, context, results,
                               false};
    AUTO_FREE enum role *roles = resize(NULL, named->count + 1, sizeof *roles);
    for (size_t i = 0; i < named->count; i++) {
        AUTO(walk_release) struct walk walk = walk_to(&named->updates[i]->target);
        roles[i] = walk.end == WALK_FOUND || walk.end == WALK_MISSING ? NAMED_IN_PLACE : NAMED;
    }
    for (size_t i = 0; i < named->count; i++) {
        struct target *target = &named->updates[i]->target;
        recover_own_name(&run, target->path);
        AUTO(walk_release) struct walk walk = walk_to(target);
        if (walk.end == WALK_FOUND && S_ISDIR(walk.target.node.mode)) {
            run.all_files = state_holds_evidence(&context->journal);
            recover_tree(&run, target->path, &walk);
        } else {
            walk_release(&walk); /* a server would keep the open file, and so its directory */
            (void)recover_file(&run, target->path, roles[i]);
        }
        close_directories(context);
    }
}

static void hear_nothing(void *context, enum news news, const char *path, const char *text)
{
    (void)context, (void)news, (void)path, (void)text;
}

void recover_neighbours(const struct write_order *order, struct context *context)
{
    AUTO(write_results_release) struct write_results unwanted = {0};
    struct write_request request = WRITE_REQUEST_INIT;
    request.recovery = RECOVERY_OF_LITTER;
    const struct recovery_run run = {order, &request, context, &unwanted, false};
    const struct observer *observer = context->observer;
    const struct observer deaf = {.tell = hear_nothing};
    char **paths = TAKE(context->littered);
    const size_t count = context->littered_count;
    context->littered_count = 0;
    context->observer = &deaf;
    context->lock_deadline.timeout = 0;
    context->several = false;
    if (count > 0)
        qsort(paths, count, sizeof *paths, text_order);
    for (size_t i = 0; i < count && !context->read_only && context->root == NULL; i++) {
        AUTO_CLOSE int fd = i == 0 || strcmp(paths[i], paths[i - 1]) != 0
                                ? fd_open(AT_FDCWD, paths[i], O_RDONLY | O_DIRECTORY, 0)
                                : -1;
        struct queue queue = {0};
        if (fd >= 0 && list_directory(fd, "", &queue) > 0)
            (void)recover_directory(&run, fd, paths[i], paths[i]);
        strings_free(queue.paths, queue.count);
    }
    strings_free(paths, count);
    strings_free(TAKE(context->littered), context->littered_count);
    context->observer = observer;
}
