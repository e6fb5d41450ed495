#include "base/thread.h"

#include <errno.h>
#include <signal.h>

enum {
    STACK_SIZE = 256 * 1024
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
