/*
 * A second thread that shares loops whose turns are independent. It only ever saves time: for
 * little work, on one processor, or if no thread can be had, the caller does all the turns.
 */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Start from all zeros, and do not move it. */
struct partner {
    size_t turns_alone; /* so far: the thread starts once these show that it will pay */
    bool running;
    pthread_t thread;
    sem_t offered, finished;

    void (*turn)(void *context, size_t index); /* NULL tells the thread to end */
    void *context;
    size_t count;
    atomic_size_t next;
};

/* Calls `turn` once for each index below `count`, in any order, and returns when all are done. */
void partner_share(struct partner *partner, void (*turn)(void *context, size_t index),
                   void *context, size_t count);
void partner_release(struct partner *partner);
