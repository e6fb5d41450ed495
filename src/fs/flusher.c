#include "fs/flusher.h"

#include "base/thread.h"
#include "fs/sync.h"

#include <errno.h>

enum {
    LEAST_FLUSH = 32 * 1024 * 1024
};

static void *flush(void *argument)
{
    struct flusher *flusher = argument;
    if (sync_data(flusher->fd) < 0)
        flusher->errnum = errno;
    return NULL;
}

void flusher_offer(struct flusher *flusher, off_t size)
{
    if (flusher->fd < 0 || size - flusher->flushed < LEAST_FLUSH ||
        (flusher->running && pthread_tryjoin_np(flusher->thread, NULL) != 0))
        return;
    flusher->flushed = size;
    /* Where no thread can be had, the caller's sync merely takes longer. */
    flusher->running = thread_start(&flusher->thread, flush, flusher);
}

void flusher_release(struct flusher *flusher)
{
    if (flusher->running)
        thread_join(flusher->thread);
    flusher->running = false;
}

int flusher_finish(struct flusher *flusher)
{
    flusher_release(flusher);
    if (flusher->errnum == 0)
        return 0;
    errno = flusher->errnum;
    return -1;
}
