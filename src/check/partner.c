#include "check/partner.h"

#include "base/signals.h"

#include <sched.h>

enum {
    TURNS_BEFORE_START = 1000,
    SPIN_MICROSECONDS = 200,
};

/* Waking a thread takes as long as dozens of turns, so a short wait is spent awake. */
static void await(sem_t *event)
{
    const double deadline = seconds_now() + SPIN_MICROSECONDS / 1e6;
    while (sem_trywait(event) < 0) {
        if (seconds_now() > deadline && sem_wait(event) == 0)
            return;
        (void)sched_yield(); /* on a busy machine, the other thread may be waiting for this core */
    }
}

static void take_turns(struct partner *partner)
{
    for (size_t index; (index = atomic_fetch_add(&partner->next, 1)) < partner->count;)
        partner->turn(partner->context, index);
}

/* The calls on semaphores fail only on a bad argument, so their results are not looked at. */
static void *serve(void *argument)
{
    struct partner *partner = argument;
    for (await(&partner->offered); partner->turn != NULL; await(&partner->offered)) {
        take_turns(partner);
        (void)sem_post(&partner->finished);
    }
    return NULL;
}

static bool start(struct partner *partner)
{
    (void)sem_init(&partner->offered, false, 0);
    (void)sem_init(&partner->finished, false, 0);
    cpu_set_t processors;
    return sched_getaffinity(0, sizeof processors, &processors) == 0 &&
           CPU_COUNT(&processors) > 1 &&
           pthread_create(&partner->thread, NULL, serve, partner) == 0;
}

void partner_share(struct partner *partner, void (*turn)(void *context, size_t index),
                   void *context, size_t count)
{
    if (partner->turns_alone < TURNS_BEFORE_START) {
        partner->turns_alone += count;
        partner->running = partner->turns_alone >= TURNS_BEFORE_START && start(partner);
    }
    partner->turn = turn;
    partner->context = context;
    partner->count = count;
    partner->next = 0;

    if (partner->running)
        (void)sem_post(&partner->offered);
    take_turns(partner);
    /* An offer that has not been taken up is withdrawn, so a busy processor holds nothing up. */
    if (partner->running && sem_trywait(&partner->offered) < 0)
        await(&partner->finished);
}

void partner_release(struct partner *partner)
{
    if (partner->running) {
        partner->turn = NULL;
        (void)sem_post(&partner->offered);
        (void)pthread_join(partner->thread, NULL);
    }
}
