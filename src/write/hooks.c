#include "write/hooks.h"

#include "base/signals.h"
#include "base/text.h"
#include "write/examine.h"
#include "write/permission.h"
#include "write/plan.h"
#include "write/validation_copy.h"
#include "write/warnings.h"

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

static bool finish(struct command *command, bool succeeded)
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
         !permission_check_readable(target, "--validate")) ||
        (target->kind != TARGET_STREAM && !plan_foresee_identity(update, &identity)))
        return false;

    struct validation_copy *copy = validation_copy_make(update, &identity);
    if (copy == NULL)
        return fail_system(&target->error, ERROR_IO, "cannot make a copy for --validate");

    if (!names_the_content(request->validate))
        validation_copy_watch(copy);
    update->report.was_read = true;
    const char *const operands[] = {copy->path};
    const struct launch launch = {.input = copy->input, .target = target->path};
    const struct command command = {
        .title = "the --validate script",
        .error = &target->error,
        .code = ERROR_VALIDATION_FAILED,
        .finish = finish,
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
        set_step(set, (struct step_spec){UPDATE_STAGED, start, UPDATE_STAGED, .verb = "validated"});
    validation_copies_release(set->context);
    for (size_t i = 0; i < set->count; i++)
        set->updates[turns[i].position] = turns[i].update;
    return passed;
}

/* A script knows nothing of --root, and a link in the image must not lead it out. */
static char *operand_for(const struct set *set, const char *path)
{
    const struct root *root = set->context->root;
    if (root == NULL)
        return copy_string(path);
    AUTO(walk_release) struct walk walk = walk_path(path, (struct walk_options){.root = root});
    return root_real_path(
        root, walk.end == WALK_FOUND || walk.end == WALK_MISSING ? walk.target.path : "/");
}

static bool run_script(struct set *set, const char *script, const char *title, struct error *error)
{
    const struct write_order *order = set->order;
    AUTO_FREE char **operands = NULL;
    size_t count = 0;
    for (size_t i = 0; i < order->part_count; i++) {
        const struct write_part *part = &order->parts[i];
        operands = resize(operands, count + part->target_count, sizeof *operands);
        for (size_t j = 0; j < part->target_count; j++)
            operands[count++] = operand_for(set, part->targets[j]);
    }

    const struct observer *observer = set->context->observer;
    AUTO_FREE char *news = text_format("running %s", title);
    observer->tell(observer->context, NEWS_DECISION,
                   set->context->several ? NULL : set->updates[0]->target.path, news);
    struct runner *runner = &set->context->runner;
    const struct command command = {title, error, ERROR_VERIFICATION_FAILED, .heeds_signals = true};
    const bool started = runner_start_script(runner, command, (struct launch){.input = -1}, script,
                                             (const char *const *)operands, count);
    while (count > 0)
        free(operands[--count]);
    void *owner = NULL;
    return started && runner_await(runner, &owner);
}

bool verify_set(struct set *set)
{
    return set->order->verify == NULL || set_count_in(set, UPDATE_APPLIED) == 0 ||
           (check_not_stopped(&set->error) &&
            run_script(set, set->order->verify, "the --verify script", &set->error));
}

void verify_after_rollback(struct set *set)
{
    AUTO(error_clear) struct error error = {0};
    set->context->runner.signals_passed = signals_count(); /* those were for --verify */
    if (set->order->on_rollback == NULL || set->error.code != ERROR_VERIFICATION_FAILED ||
        run_script(set, set->order->on_rollback, "the --on-rollback script", &error))
        return;
    for (size_t i = 0; i < set->count; i++) {
        if (set->updates[i]->state == UPDATE_ROLLED_BACK) {
            add_warning(&set->updates[i]->target, WARNING_ON_ROLLBACK_FAILED, "%s", error.message);
            return;
        }
    }
}
