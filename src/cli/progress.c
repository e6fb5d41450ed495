#include "cli/progress.h"

#include "base/memory.h"
#include "base/signals.h"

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

static void show(struct progress *progress, off_t bytes, bool last)
{
    const bool terminal = isatty(STDERR_FILENO);
    if (progress->mode == PROGRESS_IF_SLOW && !terminal) {
        progress->mode = PROGRESS_NEVER;
        return;
    }
    const double now = seconds_now();
    const double elapsed = now - progress->started;
    (void)fprintf(stderr, "%s%s: %s in %.1f s, %s/s%s%s", terminal ? "\r" : "",
                  program_invocation_short_name, amount((double)bytes).text, elapsed,
                  amount(elapsed > 0 ? (double)bytes / elapsed : 0).text, terminal ? "\033[K" : "",
                  last || !terminal ? "\n" : "");
    progress->shown = true;
    progress->next_update = now + (terminal ? redraw_seconds : log_seconds);
}

struct progress progress_start(enum progress_mode mode)
{
    const double now = seconds_now();
    return (struct progress){
        mode, now, now + (mode == PROGRESS_IF_SLOW ? slow_seconds : redraw_seconds), false};
}

void progress_update(struct progress *progress, off_t bytes)
{
    if ((progress->mode == PROGRESS_ALWAYS ||
         (progress->mode == PROGRESS_IF_SLOW && bytes >= SLOW_BYTES)) &&
        seconds_now() >= progress->next_update)
        show(progress, bytes, false);
}

void progress_end(struct progress *progress, off_t bytes)
{
    if (progress->shown || progress->mode == PROGRESS_ALWAYS)
        show(progress, bytes, true);
}
