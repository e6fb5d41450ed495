/* Helper threads. They only ever save time, and every signal still goes to the main thread. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

/* Work that mostly waits for the disk pays for a thread soon, since the waits overlap. */
enum {
    DISK_WAITS_PER_THREAD = 8
};

/* Returns whether it started. Each caller can do without. */
bool thread_start(pthread_t *thread, void *(*work)(void *), void *argument);
/* Keeps errno. */
void thread_join(pthread_t thread);

/*
 * Calls `work` with each index below `count`, and returns when all are done. A helper thread starts
 * for each `per_thread` of them, up to a limit.
 */
void thread_share_out(size_t count, size_t per_thread, void (*work)(void *argument, size_t index),
                      void *argument);

/* Threads that share the iterations of a loop. Start from all zeros, and do not move it. */
struct thread_pool {
    pthread_t threads[15];
    size_t thread_count;
    size_t iterations; /* so far, until there have been enough to start a thread */
    bool spins;        /* a thread polls briefly before it sleeps */
    sem_t offered, finished;

    void (*work)(void *argument, size_t index); /* NULL tells the threads to end */
    void *argument;
    size_t count;
    atomic_size_t next;
};

/*
 * As thread_share_out(), for many short loops that keep a processor busy. One helper starts once
 * the loops so far show that it will pay, if there is a second processor, and stays until release.
 */
void thread_pool_run(struct thread_pool *pool, size_t count,
                     void (*work)(void *argument, size_t index), void *argument);
void thread_pool_release(struct thread_pool *pool);
