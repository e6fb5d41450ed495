#include "base/error.h"

#include "base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define AS_ROW(id, name, status) [ERROR_##id] = {name, status},
static const struct {
    const char *name;
    enum exit_status status;
} codes[] = {[ERROR_NONE] = {"", EXIT_DONE}, ERROR_CODES(AS_ROW)};

void error_set(struct error *error, enum error_code code, int errnum, const char *format, ...)
{
    if (error->code != ERROR_NONE)
        return;
    va_list arguments;
    va_start(arguments, format);
    *error = (struct error){code, errnum, text_vformat(format, arguments), NULL, 0};
    va_end(arguments);
}

void error_set_errno(struct error *error, enum error_code code, const char *format, ...)
{
    const int errnum = errno;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *what = text_vformat(format, arguments);
    va_end(arguments);
    error_set(error, code, errnum, "%s: %s", what, strerror(errnum));
}

bool errno_is_refusal(int errnum)
{
    return errnum == EACCES || errnum == EPERM || errnum == EROFS;
}

bool errno_is_no_space(int errnum)
{
    return errnum == ENOSPC || errnum == EDQUOT || errnum == EFBIG;
}

enum error_code error_classify(enum error_code otherwise)
{
    if (errno_is_no_space(errno))
        return ERROR_NO_SPACE;
    return errno_is_refusal(errno) ? ERROR_PERMISSION_DENIED : otherwise;
}

void error_hint(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    free(error->hint);
    error->hint = text_vformat(format, arguments);
    va_end(arguments);
}

void error_clear(struct error *error)
{
    free(error->message);
    free(error->hint);
    *error = (struct error){0};
}

struct error error_copy(const struct error *error)
{
    struct error copy = *error;
    copy.message = error->message != NULL ? copy_string(error->message) : NULL;
    copy.hint = error->hint != NULL ? copy_string(error->hint) : NULL;
    return copy;
}

const char *error_name(enum error_code code)
{
    return codes[code].name;
}

enum exit_status error_exit_status(enum error_code code)
{
    return codes[code].status;
}

const char *errno_name(int errnum)
{
    return errnum != 0 ? strerrorname_np(errnum) : NULL;
}
