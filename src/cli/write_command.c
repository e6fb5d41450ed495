#include "cli/write_command.h"

#include "base/signals.h"
#include "base/text.h"
#include "cli/progress.h"
#include "cli/write_report.h"
#include "write/transaction.h"

#include <string.h>

struct console {
    const struct write_invocation *invocation;
    struct progress progress;
};

static void tell(void *context, enum news news, const char *path, const char *text)
{
    struct console *console = context;
    const struct write_output *output = &console->invocation->output;
    if (output->json || !(news == NEWS_DECISION ? output->verbose : !output->quiet))
        return;
    progress_break(&console->progress);
    report_line(path, news == NEWS_WARNING ? "warning: " : "", text);
}

static void show_bytes(void *context, off_t bytes, bool ended)
{
    (ended ? progress_end : progress_update)(&((struct console *)context)->progress, bytes);
}

static void show_files(void *context, const char *verb, size_t done, size_t total)
{
    progress_count(&((struct console *)context)->progress, verb, done, total);
}

static void run(const struct write_invocation *invocation, struct write_results *results)
{
    const struct write_output *output = &invocation->output;
    const bool silent = output->json || output->quiet;
    struct console console = {
        invocation,
        progress_start(silent             ? PROGRESS_NEVER
                       : output->progress ? PROGRESS_ALWAYS
                                          : PROGRESS_IF_SLOW),
    };
    const struct observer observer = {tell, show_bytes, show_files, !silent, &console};
    signals_catch();
    transaction_run(&invocation->order, &observer, results);
    progress_break(&console.progress);

    for (size_t i = 0; i < results->count && output->verbose && !invocation->order.dry_run; i++) {
        const struct write_result *result = &results->members[i];
        AUTO_FREE char *text = text_format("%s%s", action_name(result->action),
                                           result->durable ? ", and on disk" : "");
        if (result->error.code == ERROR_NONE)
            tell(&console, NEWS_DECISION, result->path, text);
    }
}

/* The first failure in order decides, but a file that may hold a mix matters more than any. */
static enum exit_status status_of(const struct write_results *results, bool exit_code)
{
    enum exit_status status = EXIT_DONE;
    bool changed = false;
    for (size_t i = 0; i < results->count; i++) {
        const struct write_result *result = &results->members[i];
        const enum exit_status own = error_exit_status(result->error.code);
        if (result->error.code != ERROR_ABORTED && (status == EXIT_DONE || own == EXIT_MAYBE_MIXED))
            status = own;
        changed |= result->action != ACTION_UNCHANGED;
    }
    return status == EXIT_DONE && exit_code && changed ? EXIT_CHANGED : status;
}

static int print_information(const struct write_invocation *invocation)
{
    if (invocation->task == TASK_VERSION)
        (void)puts("safewrite " SAFEWRITE_VERSION);
    else
        invocation->help(stdout);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return EXIT_DONE;
    report_line(NULL, "cannot write to stdout: ", strerror(errno));
    return EXIT_FAILED;
}

static struct write_results refusal(const struct write_order *order, struct error *usage)
{
    if (usage->code == ERROR_USAGE)
        error_hint(usage, "see %s --help", program_invocation_short_name);
    const bool has_target = order->part_count > 0 && order->parts[0].target_count > 0;
    const struct write_result result = {
        .path = has_target ? copy_string(order->parts[0].targets[0]) : NULL, .error = *usage};
    *usage = (struct error){0};
    return (struct write_results){copy_bytes(&result, sizeof result), 1, false};
}

int write_command_run(const struct write_invocation *invocation, struct error *usage)
{
    AUTO(write_results_release) struct write_results results = {0};
    if (usage->code != ERROR_NONE)
        results = refusal(&invocation->order, usage);
    else if (invocation->task != TASK_WRITE)
        return print_information(invocation);
    else
        run(invocation, &results);

    /* The exit status is about the targets, so a lost report does not change it. */
    if (invocation->output.json)
        report_json(invocation, &results);
    else
        report_text(invocation, &results);
    (void)fflush(stdout);

    if (!results.decided)
        signals_reraise();
    return (int)status_of(&results, invocation->output.exit_code);
}

int write_main(char **arguments)
{
    AUTO(write_invocation_release) struct write_invocation invocation = {0};
    struct error usage = {0};
    write_options_parse(arguments, &invocation, &usage);
    return write_command_run(&invocation, &usage);
}
