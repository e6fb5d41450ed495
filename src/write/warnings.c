#include "write/warnings.h"

#include "base/signals.h"
#include "base/text.h"

#include <string.h>
#include <unistd.h>

static void tell(const struct target *target, enum news news, const char *text)
{
    const struct observer *observer = target->context->observer;
    observer->tell(observer->context, news, target->path, text);
}

void note(const struct target *target, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = text_vformat(format, arguments);
    va_end(arguments);
    tell(target, NEWS_DECISION, text);
}

void notify(const struct target *target, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = text_vformat(format, arguments);
    va_end(arguments);
    tell(target, NEWS_NOTICE, text);
}

void announce_terminal(const struct observer *observer, const char *path, int fd)
{
    if (observer->hears_notices && isatty(fd))
        observer->tell(observer->context, NEWS_NOTICE, path,
                       "reading from the terminal; end the input with Ctrl-D, or stop with Ctrl-C");
}

void add_warning(struct target *target, enum warning_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *message = text_vformat(format, arguments);
    va_end(arguments);

    /* A second look at the target meets the same things again. */
    struct warnings *warnings = &target->warnings;
    for (size_t i = 0; i < warnings->count; i++)
        if (strcmp(warnings->items[i].message, message) == 0)
            return;
    tell(target, NEWS_WARNING, message);
    warnings->items = resize(warnings->items, warnings->count + 1, sizeof *warnings->items);
    warnings->items[warnings->count++] = (struct warning){code, TAKE(message)};
}

bool has_warning(const struct target *target, enum warning_code code)
{
    for (size_t i = 0; i < target->warnings.count; i++)
        if (target->warnings.items[i].code == code)
            return true;
    return false;
}

void warn_of_attributes(struct target *target, struct attributes wanted, struct attributes actual)
{
    if (wanted.uid != actual.uid || wanted.gid != actual.gid ||
        ((wanted.mode ^ actual.mode) & ACCESSPERMS))
        add_warning(target, WARNING_IDENTITY_CHANGED,
                    "its mode and owner are now %04o %u:%u, not %04o %u:%u", actual.mode,
                    actual.uid, actual.gid, wanted.mode, wanted.uid, wanted.gid);
    else if (wanted.mode & ~actual.mode)
        add_warning(
            target, WARNING_MODE_BITS_DROPPED,
            "its setuid or setgid bit was cleared, and cannot be put back: its mode is now %04o",
            actual.mode);
}

bool check_not_stopped(struct error *error)
{
    return signals_pending() == 0 ||
           fail(error, ERROR_INTERRUPTED, 0, "stopped by SIG%s", sigabbrev_np(signals_pending()));
}
