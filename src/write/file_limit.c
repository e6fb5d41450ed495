#include "write/file_limit.h"
#include <errno.h>

rlim_t file_limit_raise(struct context *context)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return RLIM_INFINITY; /* the first open that fails will say so */
    const struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    if (limit.rlim_cur == limit.rlim_max || setrlimit(RLIMIT_NOFILE, &raised) < 0)
        return limit.rlim_cur;
    context->runner.files = limit;
    return limit.rlim_max;
}

bool file_limit_allows(struct context *context, size_t count, struct error *error)
{
    enum {
        STRIDE = 8192
    };
    const rlim_t limit = count % STRIDE == 0 ? file_limit_raise(context) : RLIM_INFINITY;
    if (count < limit)
        return true;
    error_set(error, ERROR_TOO_MANY_FILES, EMFILE,
              "there are at least %zu files, and the hard limit is %ju open files", count,
              (uintmax_t)limit);
    error_hint(error, "raise it with ulimit -n, or write fewer files at a time");
    return false;
}
