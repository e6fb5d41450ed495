#include "cli/progress.h"

#include "base/signals.h"
#include "base/text.h"

#include <stdio.h>
#include <unistd.h>

enum {
    KIB = 1024,
    SLOW_BYTES = 16 * KIB * KIB
};
static const double slow_seconds = 2, redraw_seconds = 0.2, log_seconds = 1;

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

static void show_line(struct progress *progress, const char *text, bool last)
{
    const bool terminal = isatty(STDERR_FILENO);
    if (progress->mode == PROGRESS_IF_SLOW && !terminal) {
        progress->mode = PROGRESS_NEVER;
        return;
    }
    (void)fprintf(stderr, "%s%s: %s%s%s", terminal ? "\r" : "", program_invocation_short_name, text,
                  terminal ? "\033[K" : "", last || !terminal ? "\n" : "");
    progress->shown = true;
    progress->line_is_open = terminal && !last;
    progress->next_update = seconds_now() + (terminal ? redraw_seconds : log_seconds);
}

static void show(struct progress *progress, off_t bytes, bool last)
{
    const double elapsed = seconds_now() - progress->started;
    AUTO_FREE char *text = text_format("%s in %.1f s, %s/s", amount((double)bytes).text, elapsed,
                                       amount(elapsed > 0 ? (double)bytes / elapsed : 0).text);
    show_line(progress, text, last);
}

struct progress progress_start(enum progress_mode mode)
{
    const double now = seconds_now();
    return (struct progress){
        mode, now, now + (mode == PROGRESS_IF_SLOW ? slow_seconds : redraw_seconds), false, false};
}

void progress_update(struct progress *progress, off_t bytes)
{
    if ((progress->mode == PROGRESS_ALWAYS ||
         (progress->mode == PROGRESS_IF_SLOW && bytes >= SLOW_BYTES)) &&
        seconds_now() >= progress->next_update)
        show(progress, bytes, false);
}

void progress_count(struct progress *progress, const char *verb, size_t done, size_t total)
{
    const bool last = done == total;
    if (progress->mode == PROGRESS_NEVER ||
        (seconds_now() < progress->next_update &&
         !(last && (progress->line_is_open || progress->mode == PROGRESS_ALWAYS))))
        return;
    AUTO_FREE char *text = text_format("%zu of %zu files %s in %.1f s", done, total, verb,
                                       seconds_now() - progress->started);
    show_line(progress, text, last);
}

void progress_break(struct progress *progress)
{
    if (progress->line_is_open)
        (void)fputc('\n', stderr);
    progress->line_is_open = false;
}

void progress_end(struct progress *progress, off_t bytes)
{
    if (progress->shown || progress->mode == PROGRESS_ALWAYS)
        show(progress, bytes, true);
}
