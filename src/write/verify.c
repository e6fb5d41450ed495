#include "write/verify.h"

#include "base/signals.h"
#include "base/text.h"
#include "write/remarks.h"

#include <stdlib.h>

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
           (may_go_on(&set->error) &&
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
