#include "base/thread.h"

#include "base/memory.h"
#include "base/signals.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/param.h>

enum {
    STACK_SIZE = 256 * 1024,
    ITERATIONS_BEFORE_START = 1000,
    SPIN_MICROSECONDS = 200,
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

/* Waking a thread takes as long as dozens of short iterations, so polling first can be faster. */
static void await(const struct thread_pool *pool, sem_t *event)
{
    const double deadline = seconds_now() + SPIN_MICROSECONDS / 1e6;
    while (sem_trywait(event) < 0) {
        if ((!pool->spins || seconds_now() > deadline) && sem_wait(event) == 0)
            return;
        (void)sched_yield(); /* on a busy machine, the other thread may be waiting for this core */
    }
}

static void iterate(struct thread_pool *pool)
{
    for (size_t index; (index = atomic_fetch_add(&pool->next, 1)) < pool->count;)
        pool->work(pool->argument, index);
}

/* sem_init() and sem_post() fail only on a bad argument, so their results are ignored. */
static void *serve(void *argument)
{
    struct thread_pool *pool = argument;
    for (await(pool, &pool->offered); pool->work != NULL; await(pool, &pool->offered)) {
        iterate(pool);
        (void)sem_post(&pool->finished);
    }
    return NULL;
}

static void start_threads(struct thread_pool *pool, size_t wanted)
{
    (void)sem_init(&pool->offered, false, 0);
    (void)sem_init(&pool->finished, false, 0);
    while (pool->thread_count < MIN(wanted, COUNT_OF(pool->threads)) &&
           thread_start(&pool->threads[pool->thread_count], serve, pool))
        pool->thread_count++;
}

static void offer(struct thread_pool *pool, size_t count, void (*work)(void *, size_t),
                  void *argument)
{
    pool->work = work;
    pool->argument = argument;
    pool->count = count;
    pool->next = 0;
    for (size_t i = 0; i < pool->thread_count; i++)
        (void)sem_post(&pool->offered);
}

/* An offer that no thread has taken is withdrawn, so a busy processor holds nothing up. */
static void finish(struct thread_pool *pool)
{
    iterate(pool);
    const int errnum = errno;
    for (size_t i = 0; i < pool->thread_count; i++)
        if (sem_trywait(&pool->offered) < 0)
            await(pool, &pool->finished);
    errno = errnum;
}

void thread_pool_run(struct thread_pool *pool, size_t count,
                     void (*work)(void *argument, size_t index), void *argument)
{
    if (pool->iterations < ITERATIONS_BEFORE_START) {
        pool->iterations += count;
        cpu_set_t processors;
        pool->spins = pool->iterations >= ITERATIONS_BEFORE_START &&
                      sched_getaffinity(0, sizeof processors, &processors) == 0 &&
                      CPU_COUNT(&processors) > 1;
        if (pool->spins)
            start_threads(pool, 1);
    }
    offer(pool, count, work, argument);
    finish(pool);
}

void thread_pool_release(struct thread_pool *pool)
{
    offer(pool, 0, NULL, NULL);
    while (pool->thread_count > 0)
        thread_join(pool->threads[--pool->thread_count]);
}

void thread_share_out(size_t count, size_t per_thread, void (*work)(void *argument, size_t index),
                      void *argument)
{
    AUTO(thread_pool_release) struct thread_pool pool = {0};
    start_threads(&pool, count / per_thread);
    offer(&pool, count, work, argument);
    finish(&pool);
}
