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

static void warn(struct target *target, enum news news, enum warning_code code, const char *message)
{
    /* A second look at the target meets the same things again. */
    struct warnings *warnings = &target->warnings;
    for (size_t i = 0; i < warnings->count; i++)
        if (strcmp(warnings->items[i].message, message) == 0)
            return;
    tell(target, news, message);
    warnings->items = grow(warnings->items, warnings->count, sizeof *warnings->items);
    warnings->items[warnings->count++] = (struct warning){code, copy_string(message)};
}

void add_warning(struct target *target, enum warning_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *message = text_vformat(format, arguments);
    va_end(arguments);
    warn(target, NEWS_WARNING, code, message);
}

void announce_change(struct target *target, enum warning_code code, const char *message)
{
    warn(target, NEWS_CHANGE, code, message);
}

bool has_warning(const struct target *target, enum warning_code code)
{
    for (size_t i = 0; i < target->warnings.count; i++)
        if (target->warnings.items[i].code == code)
            return true;
    return false;
}

void warn_of_attributes(struct target *target, const char *other, struct attributes wanted,
                        struct attributes actual)
{
    AUTO_FREE char *subject = other != NULL ? text_format("%s: its", other) : copy_string("its");
    if (wanted.uid != actual.uid || wanted.gid != actual.gid ||
        ((wanted.mode ^ actual.mode) & ACCESSPERMS))
        add_warning(target, WARNING_IDENTITY_CHANGED,
                    "%s mode and owner are now %04o %u:%u, not %04o %u:%u", subject, actual.mode,
                    actual.uid, actual.gid, wanted.mode, wanted.uid, wanted.gid);
    else if (wanted.mode & ~actual.mode)
        add_warning(
            target, WARNING_MODE_BITS_DROPPED,
            "%s setuid or setgid bit was cleared, and cannot be put back: its mode is now %04o",
            subject, actual.mode);
}
