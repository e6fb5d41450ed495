#include "write/lock_wait.h"

#include "base/fd.h"
#include "base/signals.h"
#include "base/thread.h"
#include "write/warnings.h"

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

bool lock_deadline_lasts(struct lock_deadline *lock_deadline)
{
    if (lock_deadline->since == 0)
        lock_deadline->since = seconds_now();
    return seconds_now() < lock_deadline->since + lock_deadline->timeout;
}

/* A thread gives the notice, since an interrupted wait loses its place, and on NFS may hang. */
struct wait_notice {
    const struct target *target;
    struct wanted_lock lock;
    double when;
    int done; /* an eventfd */
    bool told;
};

static void *announce(void *argument)
{
    struct wait_notice *wait_notice = argument;
    struct pollfd done = {.fd = wait_notice->done, .events = POLLIN};
    const double delay = wait_notice->when - seconds_now();
    if (poll(&done, 1, delay > 0 ? (int)(delay * 1000) : 0) != 0)
        return NULL;
    bool is_ancestor = false;
    AUTO_FREE char *holder = describe_holder(wait_notice->lock, &is_ancestor);
    notify(wait_notice->target, "waiting for the lock, which %s holds%s", holder,
           is_ancestor ? " (hint: " ANCESTOR_HINT ")" : "");
    wait_notice->told = true;
    return NULL;
}

int wait_for_lock(const struct target *target, struct wanted_lock lock)
{
    bind_mounts_release(&target->context->bind_mounts);
    struct context *context = target->context;
    struct lock_deadline *lock_deadline = &context->lock_deadline;
    const bool announces = lock_deadline_lasts(lock_deadline) && context->observer->hears_notices &&
                           !lock_deadline->told && lock_deadline->timeout > QUIET_SECONDS;
    AUTO_CLOSE int done = announces ? eventfd(0, EFD_CLOEXEC) : -1;
    struct wait_notice wait_notice = {target, lock, lock_deadline->since + QUIET_SECONDS, done,
                                      false};
    pthread_t thread;
    const bool started = done >= 0 && thread_start(&thread, announce, &wait_notice);

    const int result = lock_until(lock.fd, &target->at.can, lock.kind, lock.shared,
                                  lock_deadline->since + lock_deadline->timeout);
    const int errnum = errno;
    if (started) {
        (void)eventfd_write(done, 1); /* or else it ends within the second */
        thread_join(thread);
        lock_deadline->told = wait_notice.told;
    }
    errno = errnum;
    return result;
}

bool fail_waiting(struct target *target, struct wanted_lock lock)
{
    if (!check_not_stopped(&target->error))
        return false;
    bool is_ancestor = false;
    AUTO_FREE char *holder = describe_holder(lock, &is_ancestor);
    error_set(&target->error, ERROR_LOCK_TIMEOUT, 0, "no lock after %g seconds: %s holds it",
              target->context->lock_deadline.timeout, holder);
    if (is_ancestor)
        error_hint(&target->error, ANCESTOR_HINT);
    return false;
}
