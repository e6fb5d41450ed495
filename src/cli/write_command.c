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

static void tell(void *context, enum news news, const char *text)
{
    const struct write_invocation *invocation = ((const struct console *)context)->invocation;
    const struct write_output *output = &invocation->output;
    if (!output->json && (news == NEWS_DECISION ? output->verbose : !output->quiet))
        report_line(invocation->request.path, news == NEWS_WARNING ? "warning: " : "", text);
}

static void show_progress(void *context, off_t bytes)
{
    progress_update(&((struct console *)context)->progress, bytes);
}

static void end_progress(void *context, off_t bytes)
{
    progress_end(&((struct console *)context)->progress, bytes);
}

static void run(const struct write_invocation *invocation, struct write_result *result)
{
    const struct write_output *output = &invocation->output;
    struct console console = {
        invocation,
        progress_start(output->json || output->quiet ? PROGRESS_NEVER
                       : output->progress            ? PROGRESS_ALWAYS
                                                     : PROGRESS_IF_SLOW),
    };
    const struct observer observer = {tell, show_progress, end_progress, &console};
    signals_catch();
    transaction_run(&invocation->request, &observer, result);

    if (result->error.code == ERROR_NONE && !invocation->request.dry_run) {
        AUTO_FREE char *text = text_format("%s%s", action_name(result->action),
                                           result->durable ? ", and on disk" : "");
        tell(&console, NEWS_DECISION, text);
    }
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

int write_command_run(const struct write_invocation *invocation, struct error *usage)
{
    AUTO(write_result_release) struct write_result result = {.error = *usage};
    *usage = (struct error){0};
    if (result.error.code != ERROR_NONE)
        error_hint(&result.error, "see %s --help", program_invocation_short_name);
    else if (invocation->task != TASK_WRITE)
        return print_information(invocation);
    else
        run(invocation, &result);

    /* The exit status is about the target, so a lost report does not change it. */
    if (invocation->output.json)
        report_json(&invocation->request, &result);
    else
        report_text(&invocation->request, &result, &invocation->output);
    (void)fflush(stdout);

    if (!result.committed)
        signals_reraise();
    return (int)error_exit_status(result.error.code);
}

int write_main(char **arguments)
{
    struct write_invocation invocation = {0};
    struct error usage = {0};
    write_options_parse(arguments, &invocation, &usage);
    return write_command_run(&invocation, &usage);
}
