#include "base/thread.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/param.h>

enum {
    STACK_SIZE = 256 * 1024,
    MOST_THREADS = 15,
    ITEMS_PER_THREAD = 8
};

struct shares {
    size_t count;
    void (*work)(void *argument, size_t index);
    void *argument;
    atomic_size_t next;
};

bool thread_start(pthread_t *thread, void *(*work)(void *), void *argument)
{
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    sigset_t all;
    sigset_t before;
    bool started = false;
    if (sigfillset(&all) == 0 && pthread_attr_setstacksize(&attributes, STACK_SIZE) == 0 &&
        pthread_sigmask(SIG_SETMASK, &all, &before) == 0) {
        started = pthread_create(thread, &attributes, work, argument) == 0;
        (void)pthread_sigmask(SIG_SETMASK, &before, NULL); /* it fails only on a bad argument */
    }
    (void)pthread_attr_destroy(&attributes);
    return started;
}

void thread_join(pthread_t thread)
{
    const int errnum = errno;
    (void)pthread_join(thread, NULL); /* it fails only on a bad argument */
    errno = errnum;
}

static void *take_shares(void *argument)
{
    struct shares *shares = argument;
    for (size_t index; (index = atomic_fetch_add(&shares->next, 1)) < shares->count;)
        shares->work(shares->argument, index);
    return NULL;
}

void thread_share_out(size_t count, void (*work)(void *argument, size_t index), void *argument)
{
    struct shares shares = {count, work, argument, 0};
    pthread_t threads[MOST_THREADS];
    size_t started = 0;
    while (started < MIN(count / ITEMS_PER_THREAD, MOST_THREADS) &&
           thread_start(&threads[started], take_shares, &shares))
        started++;
    (void)take_shares(&shares);
    while (started > 0)
        thread_join(threads[--started]);
}
