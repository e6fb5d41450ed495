#include "fs/flusher.h"

#include "base/signals.h"

#include <signal.h>
#include <unistd.h>

enum {
    LEAST_FLUSH = 32 * 1024 * 1024,
    STACK_SIZE = 256 * 1024
};

static void *flush(void *argument)
{
    struct flusher *flusher = argument;
    if (RETRY(fdatasync(flusher->fd)) < 0 && errno != EINVAL)
        flusher->errnum = errno;
    return NULL;
}

/* Where no thread can be had, the caller's sync merely takes longer. */
static bool start(struct flusher *flusher)
{
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    /* Stop signals must go on interrupting the main thread. */
    sigset_t all;
    const bool started = sigfillset(&all) == 0 &&
                         pthread_attr_setsigmask_np(&attributes, &all) == 0 &&
                         pthread_attr_setstacksize(&attributes, STACK_SIZE) == 0 &&
                         pthread_create(&flusher->thread, &attributes, flush, flusher) == 0;
    (void)pthread_attr_destroy(&attributes);
    return started;
}

void flusher_offer(struct flusher *flusher, off_t size)
{
    if (flusher->fd < 0 || size - flusher->flushed < LEAST_FLUSH ||
        (flusher->running && pthread_tryjoin_np(flusher->thread, NULL) != 0))
        return;
    flusher->flushed = size;
    flusher->running = start(flusher);
}

void flusher_release(struct flusher *flusher)
{
    const int errnum = errno;
    if (flusher->running)
        (void)pthread_join(flusher->thread, NULL); /* it fails only on a bad argument */
    flusher->running = false;
    errno = errnum;
}

int flusher_finish(struct flusher *flusher)
{
    flusher_release(flusher);
    if (flusher->errnum == 0)
        return 0;
    errno = flusher->errnum;
    return -1;
}
