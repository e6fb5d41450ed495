#include "write/waiting.h"

#include "base/fd.h"
#include "base/signals.h"
#include "base/thread.h"
#include "write/remarks.h"

#include <poll.h>
#include <sys/eventfd.h>

enum {
    QUIET_SECONDS = 1
};

#define ANCESTOR_HINT                                                          \
    "that process started this one; if it locks on our behalf, use --no-lock " \
    "--strategy=inplace, one write at a time"

/* The kernel keeps a pid only for a flock. */
static char *describe_holder(struct wanted_lock lock, bool *is_ancestor)
{
    struct node file;
    const bool knowable = !lock.held_by_runs && lock.kind == LOCK_WHOLE;
    const pid_t pid = knowable && node_of(lock.fd, &file) == 0 ? lock_holder(&file) : 0;
    *is_ancestor = pid > 0 && process_is_ancestor(pid);
    return process_label(pid);
}

bool patience_lasts(struct patience *patience)
{
    if (patience->since == 0)
        patience->since = seconds_now();
    return seconds_now() < patience->since + patience->timeout;
}

/* A thread gives the notice, since an interrupted wait loses its place, and on NFS may hang. */
struct herald {
    const struct target *target;
    struct wanted_lock lock;
    double when;
    int done; /* an eventfd */
    bool told;
};

static void *announce(void *argument)
{
    struct herald *herald = argument;
    struct pollfd done = {.fd = herald->done, .events = POLLIN};
    const double delay = herald->when - seconds_now();
    if (poll(&done, 1, delay > 0 ? (int)(delay * 1000) : 0) != 0)
        return NULL;
    bool is_ancestor = false;
    AUTO_FREE char *holder = describe_holder(herald->lock, &is_ancestor);
    notify(herald->target, "waiting for the lock, which %s holds%s", holder,
           is_ancestor ? " (hint: " ANCESTOR_HINT ")" : "");
    herald->told = true;
    return NULL;
}

int wait_for_lock(const struct target *target, struct wanted_lock lock)
{
    struct context *context = target->context;
    struct patience *patience = &context->patience;
    const bool announces = patience_lasts(patience) && context->observer->hears_notices &&
                           !patience->told && patience->timeout > QUIET_SECONDS;
    AUTO_CLOSE int done = announces ? eventfd(0, EFD_CLOEXEC) : -1;
    struct herald herald = {target, lock, patience->since + QUIET_SECONDS, done, false};
    pthread_t thread;
    const bool started = done >= 0 && thread_start(&thread, announce, &herald);

    const int result = lock_until(lock.fd, &target->at.can, lock.kind, lock.shared,
                                  patience->since + patience->timeout);
    const int errnum = errno;
    if (started) {
        (void)eventfd_write(done, 1); /* or else it ends within the second */
        thread_join(thread);
        patience->told = herald.told;
    }
    errno = errnum;
    return result;
}

bool fail_waiting(struct target *target, struct wanted_lock lock)
{
    if (!may_go_on(&target->error))
        return false;
    bool is_ancestor = false;
    AUTO_FREE char *holder = describe_holder(lock, &is_ancestor);
    error_set(&target->error, ERROR_LOCK_TIMEOUT, 0, "no lock after %g seconds: %s holds it",
              target->context->patience.timeout, holder);
    if (is_ancestor)
        error_hint(&target->error, ANCESTOR_HINT);
    return false;
}
