#include "write/validate.h"

#include "write/plan.h"
#include "write/remarks.h"
#include "write/validation_copy.h"

#include <stdlib.h>
#include <string.h>

static bool names_the_content(const char *script)
{
    static const char *const ways[] = {"$1", "${1", "$@",         "${@",
                                       "$*", "${*", "/dev/stdin", "/fd/0"};
    for (size_t i = 0; i < COUNT_OF(ways); i++)
        if (strstr(script, ways[i]) != NULL)
            return true;
    return false;
}

static bool conclude(struct command *command, bool succeeded)
{
    struct update *update = command->owner;
    struct target *target = &update->target;
    struct validation_copy *copy = command->data;
    const bool is_blind = !names_the_content(target->request->validate) &&
                          update_final_size(update) > 0 && !validation_copy_was_read(copy);
    validation_copy_retire(copy, target->context);
    if (succeeded && is_blind)
        error_set(&target->error, ERROR_VALIDATION_FAILED, 0,
                  "the --validate script passed without looking at the new content");
    if (is_blind && target->error.code == ERROR_VALIDATION_FAILED)
        error_hint(&target->error,
                   "the new content is in the file \"$1\" and on the script's stdin, while the "
                   "target is still old; to test the target itself, use --verify");
    if (!succeeded || is_blind)
        return false;
    /* The lock holds off only other runs of ours, and the script may have been slow. */
    return target->kind == TARGET_STREAM ||
           target_confirm(target,
                          request_depends_on_old(target->request) ? SAME_CONTENT : SAME_INODE);
}

static bool start(struct update *update)
{
    struct target *target = &update->target;
    const struct write_request *request = target->request;
    if (request->validate == NULL)
        return true;
    AUTO(identity_release) struct identity identity = {0};
    if ((request->append && target->kind == TARGET_FILE &&
         !target_require_readable(target, "--validate")) ||
        (target->kind != TARGET_STREAM && !plan_foresee_identity(update, &identity)))
        return false;

    struct validation_copy *copy = validation_copy_make(update, &identity);
    if (copy == NULL)
        return fail_system(&target->error, ERROR_IO, "cannot make a copy for --validate");

    if (!names_the_content(request->validate))
        validation_copy_watch(copy);
    update->was_read = true;
    const char *const operands[] = {copy->path};
    const struct launch launch = {.input = copy->input, .target = target->path};
    const struct command command = {
        .title = "the --validate script",
        .error = &target->error,
        .code = ERROR_VALIDATION_FAILED,
        .conclude = conclude,
        .owner = update,
        .data = copy,
    };
    note(target, "running %s", command.title);
    return runner_start_script(&target->context->runner, command, launch, request->validate,
                               operands, COUNT_OF(operands));
}

struct turn {
    size_t directory, position;
    struct update *update;
};

static int compare_turns(const void *left, const void *right)
{
    const struct turn *a = left;
    const struct turn *b = right;
    return a->directory != b->directory
               ? (a->directory > b->directory) - (a->directory < b->directory)
               : (a->position > b->position) - (a->position < b->position);
}

/* The targets of one directory take their turns together, so that its links are made only once. */
bool validate_set(struct set *set)
{
    if (set->count == 0)
        return true;
    AUTO_FREE struct turn *turns = resize(NULL, set->count, sizeof *turns);
    for (size_t i = 0; i < set->count; i++) {
        const struct directory *directory = set->updates[i]->target.at.directory;
        turns[i] = (struct turn){directory != NULL ? directory->serial : 0, i, set->updates[i]};
    }
    qsort(turns, set->count, sizeof *turns, compare_turns);
    for (size_t i = 0; i < set->count; i++)
        set->updates[i] = turns[i].update;

    const bool passed =
        set_step(set, (struct step_spec){UPDATE_STAGED, start, UPDATE_STAGED, "validated"});
    validation_copies_release(set->context);
    for (size_t i = 0; i < set->count; i++)
        set->updates[turns[i].position] = turns[i].update;
    return passed;
}
