#include "check/rule/rules.h"

#include "base/dir.h"

#include <errno.h>
#include <string.h>

void may_use_directory(const struct user *user, const struct object *directory, enum need need,
                       struct verdict *verdict)
{
    /* Listing and entering are separate checks, which two different groups may pass. */
    if (need == NEED_READ)
        may_access(user, directory, R_OK, verdict);
    may_access(user, directory, X_OK, verdict);
    if (need == NEED_WRITE || need == NEED_APPEND)
        may_create(user, directory, verdict);
}

static void may_use_file(const struct subject *subject, const struct question *question,
                         struct verdict *verdict)
{
    const enum need need = question->need;
    const struct user *user = subject->user;
    const struct walk *walk = subject->walk;
    if (need == NEED_READ) {
        may_open(user, &walk->target, R_OK, false, verdict);
    } else if (need == NEED_EXEC) {
        may_exec(user, walk, verdict);
    } else if (need == NEED_WRITE && S_ISSOCK(walk->target.node.mode)) {
        may_connect(user, &walk->target, verdict);
    } else {
        /* fs.protected_regular stops only O_CREAT, so it does not count towards a denial. */
        if (question->kind != ASK_DENY)
            may_open_creating(user, walk_directory(walk), &walk->target, subject->protections,
                              verdict);
        may_write(user, &walk->target, need == NEED_APPEND, verdict);
    }
}

static bool ends_in_parent(const char *path)
{
    size_t end = strlen(path);
    while (end > 0 && path[end - 1] == '/')
        end--;
    return end >= 2 && strncmp(path + end - 2, "..", 2) == 0;
}

/* For `create` and `delete`. Returns the errno of a name that nobody can make or remove. */
static int may_change_name(const struct subject *subject, enum need need, struct verdict *verdict)
{
    const struct user *user = subject->user;
    const struct walk *entry = subject->entry;
    /* In an image, the walk takes ".." for "../.". */
    if (name_is_dots(entry->name))
        return need == NEED_CREATE ? EEXIST : ends_in_parent(subject->path) ? ENOTEMPTY : EINVAL;

    if (need == NEED_CREATE)
        may_create(user, walk_directory(entry), verdict);
    else if (!S_ISDIR(entry->target.node.mode) && strchr(subject->path, '\0')[-1] == '/')
        return ENOTDIR;
    else
        may_delete(user, walk_directory(entry), &entry->target, verdict);
    return 0;
}

static bool ends_in_live_directory(const struct walk *walk)
{
    return walk->end == WALK_MISSING && !object_was_removed(walk_directory(walk));
}

/* Searches those of the first `count` steps that are directories above `path`. */
static void may_pass_ancestors(const struct user *user, const struct step *steps, size_t count,
                               const char *path, struct verdict *verdict)
{
    for (size_t i = 0; i < count; i++) {
        const char *below = path_below(steps[i].object.path, path);
        if (steps[i].kind == STEP_SEARCH && below != NULL && below[1] != '\0')
            may_access(user, &steps[i].object, X_OK, verdict);
    }
}

/*
 * Others need not share our current directory, nor take our way through links and "..". They can
 * use the resolved path, each directory of which is among the steps that we took.
 */
static void may_reach_directly(const struct subject *subject, struct check_result *result)
{
    const struct user *user = subject->user;
    const struct walk *cwd_walk = subject->cwd_walk;
    const struct walk *walk = result->walk;
    const char *path = walk->target.path;
    if (cwd_walk != NULL && cwd_walk->end == WALK_FOUND)
        may_pass_ancestors(user, cwd_walk->steps, cwd_walk->step_count, path, &result->verdict);
    /* Steps inside a tree are all ancestors, so they need no test by path. */
    const size_t top_step = subject->top != NULL ? subject->top_step : walk->step_count;
    may_pass_ancestors(user, walk->steps, top_step, path, &result->verdict);
    may_reach(user, walk, top_step, subject->protections, &result->verdict);
}

/* Gathers all that is in the way, and returns the errno that would remain without it. */
static int attempt(const struct subject *subject, struct check_result *result)
{
    const struct user *user = subject->user;
    const struct walk *walk = result->walk;
    const enum need need = result->question->need;
    struct verdict *verdict = &result->verdict;
    if (question_is_all_but(subject, result->question))
        may_reach_directly(subject, result);
    else if (need == NEED_SQLITE)
        may_reach_database(subject, result);
    else
        may_reach(user, walk, subject->steps_allowed, subject->protections, verdict);

    if (need == NEED_MKDIR)
        return may_make_directory(subject, result);
    if (walk->end != WALK_FOUND && !(need_may_create(need) && ends_in_live_directory(walk)))
        return walk->errnum;

    if (need == NEED_CREATE || need == NEED_DELETE)
        return may_change_name(subject, need, verdict);
    if (walk->end == WALK_MISSING && walk->wants_directory)
        return EISDIR;
    if (need == NEED_SQLITE)
        return may_use_database(subject, result);
    if (need == NEED_RUN)
        return may_run(subject, result);
    if (need == NEED_SAVE)
        may_save(subject, result);
    else if (need == NEED_CHMOD)
        may_chmod(user, &walk->target, verdict);
    else if (need == NEED_CONNECT)
        may_connect(user, &walk->target, verdict);
    else if (S_ISDIR(walk->target.node.mode))
        may_use_directory(user, &walk->target, need, verdict);
    else
        may_use_file(subject, result->question, verdict);
    return 0;
}

static bool user_could_lift(const struct blocker *blocker)
{
    const struct node *node = &blocker->object->node;
    return blocker->rule == RULE_MODE_OWNER && !node->immutable && !node->append_only;
}

/* Decides as for --need. With `chmod_helps`, the modes of the user's own files are no obstacle. */
static enum code decide(const struct subject *subject, const struct check_result *result,
                        bool chmod_helps)
{
    bool refused_as_it_stands = false;
    for (size_t i = 0; i < result->verdict.blocker_count; i++) {
        const struct blocker *blocker = &result->verdict.blockers[i];
        if (!blocker->doubtful && !(chmod_helps && user_could_lift(blocker)))
            return CODE_DENIED;
        refused_as_it_stands |= !blocker->doubtful;
    }
    /* When the user is the caller, the walk was a real attempt. */
    if (result->stopped_by == EACCES)
        return subject_is_about_caller(subject) && !refused_as_it_stands ? CODE_DENIED
                                                                         : CODE_UNCERTAIN;
    if (result->stopped_by != 0)
        return code_for_failure(result->stopped_by);
    return result->verdict.doubt != DOUBT_NONE ? CODE_UNCERTAIN : CODE_OK;
}

/* Whether the file has another hard link, and only directories keep the user from this one. */
static bool may_be_open_elsewhere(const struct check_result *result)
{
    const struct node *file = &result->walk->target.node;
    const enum need need = result->question->need;
    if (need == NEED_CREATE || need == NEED_DELETE || result->walk->end != WALK_FOUND ||
        S_ISDIR(file->mode) || file->links <= 1)
        return false;
    for (size_t i = 0; i < result->verdict.blocker_count; i++) {
        const struct blocker *blocker = &result->verdict.blockers[i];
        if (!S_ISDIR(blocker->object->node.mode) && !blocker->doubtful && !user_could_lift(blocker))
            return false;
    }
    return true;
}

void evaluate_access(const struct subject *subject, struct check_result *result)
{
    const enum need need = result->question->need;
    const bool reversed = result->question->kind == ASK_DENY;
    result->walk = need == NEED_CREATE || need == NEED_DELETE ? subject->entry : subject->walk;
    result->stopped_by = attempt(subject, result);
    if (result->stopped_by == EACCES)
        result_note_hidden(result, result->walk);

    const struct verdict *verdict = &result->verdict;
    result->code = decide(subject, result, reversed);
    if (result->code == CODE_DENIED && question_is_all_but(subject, result->question)) {
        /* A directory that the caller cannot search may hide a link to a file that is open. */
        if (result->stopped_by == EACCES) {
            result->code = CODE_UNCERTAIN;
        } else if (may_be_open_elsewhere(result)) {
            verdict_doubt(&result->verdict, DOUBT_LINKS, &result->walk->target);
            result->code = CODE_UNCERTAIN;
        }
    }
    if (result->code == CODE_DENIED && verdict->blocker_count > 0)
        result->errnum = verdict->blockers[0].errnum;
    else if (result->code != CODE_UNCERTAIN)
        result->errnum = result->stopped_by;

    if (reversed && (result->code == CODE_OK || result->code == CODE_DENIED)) {
        result->code = result->code == CODE_OK ? CODE_ALLOWED : CODE_OK;
    } else if (result->code == CODE_OK && need == NEED_SQLITE && result->walk->end != WALK_FOUND) {
        result->code = CODE_MISSING;
        result->errnum = ENOENT;
    }
}

struct check_result evaluate_access_as(struct subject subject, const struct user *user,
                                       const struct question *question)
{
    subject.user = user;
    subject.steps_allowed = 0;
    struct check_result result = {.question = question};
    evaluate_access(&subject, &result);
    return result;
}

bool could_create(const struct subject *subject, const struct walk *walk)
{
    if (!ends_in_live_directory(walk))
        return false;
    AUTO(verdict_release) struct verdict verdict = {0};
    may_reach(subject->user, walk, 0, subject->protections, &verdict);
    may_create(subject->user, walk_directory(walk), &verdict);
    return verdict.blocker_count == 0;
}

struct required_right required_right_of(const struct check_result *result)
{
    const struct walk *walk = result->walk;
    const enum need need = result->question->need;
    if (need == NEED_CREATE || need == NEED_DELETE || walk->end != WALK_FOUND)
        return (struct required_right){walk_directory(walk), W_OK};
    if (need == NEED_CHMOD)
        return (struct required_right){&walk->target, 0};
    if (need == NEED_EXEC || need == NEED_RUN)
        return (struct required_right){&walk->target, X_OK};
    return (struct required_right){&walk->target, need == NEED_READ ? R_OK : W_OK};
}
