#include "check/result.h"

#include <errno.h>
#include <stdlib.h>

void overlay_apply(const struct overlay *overlay, struct object *object)
{
    if (overlay != NULL)
        overlay->apply(overlay->context, object);
}

void overlay_apply_walk(const struct overlay *overlay, struct walk *walk)
{
    for (size_t i = 0; i < walk->step_count; i++)
        overlay_apply(overlay, &walk->steps[i].object);
    if (walk->end == WALK_FOUND)
        overlay_apply(overlay, &walk->target);
}

bool subject_is_about_caller(const struct subject *subject)
{
    return subject->request->user_is_caller && subject->user == &subject->request->user;
}

bool question_is_all_but(const struct subject *subject, const struct question *question)
{
    return question->kind == ASK_DENY && subject->request->all_but != NULL;
}

static void visit_walk(const struct walk *walk, void (*visit)(void *, const struct object *),
                       void *context)
{
    for (size_t i = 0; i < walk->step_count; i++)
        visit(context, &walk->steps[i].object);
    visit(context, &walk->target);
}

void result_each_object(const struct subject *subject, const struct check_result *result,
                        void (*visit)(void *context, const struct object *object), void *context)
{
    if (subject->cwd_walk != NULL)
        visit_walk(subject->cwd_walk, visit, context);
    visit_walk(result->walk, visit, context);
    for (size_t i = 0; result->side_files != NULL && i < SQLITE_SIDE_FILES; i++)
        visit(context, &result->side_files[i]);
    for (size_t i = 0; result->interpreters != NULL && i < MAX_INTERPRETERS; i++)
        visit_walk(&result->interpreters[i], visit, context);
}

bool result_fails(const struct check_result *result, bool strict)
{
    return result->status == STATUS_ERROR || (result->status == STATUS_WARN && strict);
}

const char *status_name(enum status status)
{
    static const char *const names[] = {"ok", "warn", "error"};
    return names[status];
}

const char *code_name(enum code code)
{
    static const char *const names[] = {
        [CODE_OK] = "ok",
        [CODE_MISSING] = "missing",
        [CODE_DENIED] = "denied",
        [CODE_ALLOWED] = "allowed",
        [CODE_MISMATCH] = "mismatch",
        [CODE_INSECURE] = "insecure",
        [CODE_UNCERTAIN] = "uncertain",
        [CODE_NEEDS_RECOVERY] = "needs_recovery",
        [CODE_OS_ERROR] = "os_error",
        [CODE_NOTHING_CHECKED] = "nothing_checked",
        [CODE_OWNERS_LOST] = "owners_lost",
        [CODE_NO_SPACE] = "no_space",
    };
    return names[code];
}

void result_note_hidden(struct check_result *result, const struct walk *walk)
{
    verdict_doubt(&result->verdict, DOUBT_HIDDEN,
                  walk->step_count > 0 ? walk_directory(walk) : &walk->target);
}

enum code code_for_failure(int errnum)
{
    return errnum == ENOENT ? CODE_MISSING : errnum == EACCES ? CODE_DENIED : CODE_OS_ERROR;
}

void check_result_release(struct check_result *result)
{
    for (size_t i = 0; result->side_files != NULL && i < SQLITE_SIDE_FILES; i++)
        object_release(&result->side_files[i]);
    free(result->side_files);
    for (size_t i = 0; result->interpreters != NULL && i < MAX_INTERPRETERS; i++)
        walk_release(&result->interpreters[i]);
    free(result->interpreters);
    free(result->cause);
    users_release(&result->allowed_users);
    for (size_t i = 0; i < result->grant_source_count; i++)
        free(result->grant_sources[i].path);
    free(result->grant_sources);
    verdict_release(&result->verdict);
    free(result->details);
    free(result->expected);
    free(result->actual);
}
