/* Input that a command prints: --exec and --filter. */
#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "write/content/source.h"
#include "write/examine.h"
#include "write/permission.h"
#include "write/warnings.h"

#include <fcntl.h>
#include <stdlib.h>

struct production {
    struct intake intake;
    char *title;
};

static bool take_output(struct command *command, bool *ended)
{
    struct production *production = command->data;
    return intake_read(&production->intake, command->output, ended);
}

static bool finish(struct command *command, bool succeeded)
{
    struct update *update = command->owner;
    struct target *target = &update->target;
    AUTO_FREE struct production *production = command->data;
    intake_release(&production->intake);
    free(production->title);
    if (!succeeded) {
        AUTO_FREE char *why = target_explain_missing(target);
        if (target->error.code == ERROR_COMMAND_FAILED && target->kind == TARGET_MISSING &&
            update->input.source == &source_filter)
            error_hint(&target->error, "the command was given no input, because %s", why);
        return false;
    }
    stage_complete(&update->input.stage, target);
    update->input.vouched = true;
    /* The lock holds off only other runs of ours, and the command may have been slow. */
    return source_has_ended(update) &&
           (!update->input.source->needs_lock ||
            target_confirm(target,
                           request_depends_on_old(target->request) ? SAME_CONTENT : SAME_INODE));
}

static bool start(struct update *update, int input)
{
    struct target *target = &update->target;
    if (!stage_create(&update->input.stage, target, update->input.source->lasts_one_lock))
        return false;
    update->report.was_read = true;
    char *const *arguments = target->request->command;
    const struct production production = {intake_start(&update->input.stage, target),
                                          text_format("the command '%s'", arguments[0])};
    note(target, "running %s", production.title);
    const struct command command = {
        .title = production.title,
        .error = &target->error,
        .code = ERROR_COMMAND_FAILED,
        .take_output = take_output,
        .finish = finish,
        .owner = update,
        .data = copy_bytes(&production, sizeof production),
    };
    return runner_start(&target->context->runner, command,
                        (struct launch){arguments, input, .target = target->path});
}

static bool start_exec(struct update *update)
{
    return start(update, STDIN_FILENO);
}

/* The filter gets a descriptor of its own, so that it cannot touch our lock. */
static bool start_filter(struct update *update)
{
    struct target *target = &update->target;
    if (!permission_check_readable(target, "--filter"))
        return false;
    if (target->kind == TARGET_MISSING)
        return start(update, -1);
    AUTO_CLOSE int old = walk_open(&target->at.walk, O_RDONLY | O_NONBLOCK);
    if (old < 0 && errno == ESTALE)
        return target_moved(target, "the name holds another file");
    if (old < 0 || RETRY(fcntl(old, F_SETFL, 0)) < 0)
        return fail_system(&target->error, ERROR_IO, "cannot open it for the filter");
    return start(update, old);
}

const struct source source_exec = {.take = start_exec};
/* Of racing runs, only one runs its command. */
const struct source source_exec_if_missing = {start_exec, .needs_lock = true};
const struct source source_filter = {start_filter, .needs_lock = true, .lasts_one_lock = true,
                                     .runs_once = true};
