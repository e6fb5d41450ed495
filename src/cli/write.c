#include "cli/commands.h"

#include "base/signals.h"
#include "base/text.h"
#include "cli/write_report.h"
#include "write/transaction.h"

#include <string.h>
#include <unistd.h>

enum {
    KIB = 1024,
    SLOW_BYTES = 16 * KIB * KIB
};
static const double slow_seconds = 2, redraw_seconds = 0.2, log_seconds = 1;

enum progress_mode {
    PROGRESS_NEVER,
    PROGRESS_IF_SLOW, /* and only on a terminal */
    PROGRESS_ALWAYS,
};

/*
 * What a run shows on stderr while it works. Progress is one line that is redrawn on a terminal,
 * and a line a second elsewhere.
 */
struct console {
    const struct write_output *output;
    enum progress_mode mode;
    double started, next_update;
    bool shown, line_is_open;
};

struct amount {
    char text[sizeof "-1023.9 KiB" + 16];
};

static struct amount amount(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    for (; bytes >= KIB && unit + 1 < COUNT_OF(units); unit++)
        bytes /= KIB;
    struct amount amount;
    (void)snprintf(amount.text, sizeof amount.text, "%.*f %s", unit > 0, bytes, units[unit]);
    return amount;
}

static void show_line(struct console *console, const char *text, bool last)
{
    const bool terminal = isatty(STDERR_FILENO);
    if (console->mode == PROGRESS_IF_SLOW && !terminal) {
        console->mode = PROGRESS_NEVER;
        return;
    }
    (void)fprintf(stderr, "%s%s: %s%s%s", terminal ? "\r" : "", program_invocation_short_name, text,
                  terminal ? "\033[K" : "", last || !terminal ? "\n" : "");
    console->shown = true;
    console->line_is_open = terminal && !last;
    console->next_update = seconds_now() + (terminal ? redraw_seconds : log_seconds);
}

static void show_bytes(void *context, off_t bytes, bool ended)
{
    struct console *console = context;
    const bool always = console->mode == PROGRESS_ALWAYS;
    const bool wanted = always || (console->mode == PROGRESS_IF_SLOW && bytes >= SLOW_BYTES);
    if (!(ended ? always || console->shown : wanted && seconds_now() >= console->next_update))
        return;
    const double elapsed = seconds_now() - console->started;
    AUTO_FREE char *text = text_format("%s in %.1f s, %s/s", amount((double)bytes).text, elapsed,
                                       amount(elapsed > 0 ? (double)bytes / elapsed : 0).text);
    show_line(console, text, ended);
}

static void show_files(void *context, const char *verb, size_t done, size_t total)
{
    struct console *console = context;
    const bool last = done == total;
    if (console->mode == PROGRESS_NEVER ||
        (seconds_now() < console->next_update &&
         !(last && (console->line_is_open || console->mode == PROGRESS_ALWAYS))))
        return;
    AUTO_FREE char *text = text_format("%zu of %zu files %s in %.1f s", done, total, verb,
                                       seconds_now() - console->started);
    show_line(console, text, last);
}

/* Ends a progress line that is being redrawn, so that a message can follow. */
static void end_line(struct console *console)
{
    if (console->line_is_open)
        (void)fputc('\n', stderr);
    console->line_is_open = false;
}

static void show_message(void *context, enum news news, const char *path, const char *text)
{
    struct console *console = context;
    const struct write_output *output = console->output;
    if (output->json ||
        (news == NEWS_DECISION ? !output->verbose : output->quiet && news != NEWS_CHANGE))
        return;
    end_line(console);
    report_line(path, news >= NEWS_WARNING ? "warning: " : "", text);
}

static void run(const struct write_invocation *invocation, struct write_results *results)
{
    const struct write_output *output = &invocation->output;
    const bool silent = output->json || output->quiet;
    const enum progress_mode mode = silent             ? PROGRESS_NEVER
                                    : output->progress ? PROGRESS_ALWAYS
                                                       : PROGRESS_IF_SLOW;
    struct console console = {output, mode, .started = seconds_now()};
    console.next_update =
        console.started + (mode == PROGRESS_IF_SLOW ? slow_seconds : redraw_seconds);
    const struct observer observer = {show_message, show_bytes, show_files, !silent, &console};
    signals_catch();
    transaction_run(&invocation->order, &observer, results);
    end_line(&console);

    for (size_t i = 0; i < results->count && output->verbose && !invocation->order.dry_run; i++) {
        const struct write_result *result = &results->members[i];
        AUTO_FREE char *text = text_format("%s%s", action_name(result->action),
                                           result->durable ? ", and on disk" : "");
        if (result->error.code == ERROR_NONE)
            show_message(&console, NEWS_DECISION, result->path, text);
    }
}

/* The first failure in order decides, but a file that may hold a mix matters more than any. */
static enum exit_status status_of(const struct write_results *results, bool exit_code)
{
    enum exit_status status = EXIT_DONE;
    bool changed = false;
    bool failed = false;
    for (size_t i = 0; i < results->count; i++) {
        const struct write_result *result = &results->members[i];
        const enum exit_status own = error_exit_status(result->error.code);
        if (result->error.code != ERROR_ABORTED && (status == EXIT_DONE || own == EXIT_MAYBE_MIXED))
            status = own;
        changed |= result->action != ACTION_UNCHANGED;
        failed |= own != EXIT_DONE;
    }
    return status != EXIT_DONE    ? status
           : failed               ? EXIT_FAILED
           : exit_code && changed ? EXIT_CHANGED
                                  : EXIT_DONE;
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

static struct write_results results_of_usage_error(const struct write_order *order,
                                                   struct error *usage)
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
        results = results_of_usage_error(&invocation->order, usage);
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
