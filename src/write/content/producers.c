/*
 * A producer that gets EPIPE exits with a failure like any other, so its status does not show that
 * it was cut short. We therefore keep its pipe open for as long as its real reader does. If it
 * hangs up meanwhile and all of its output is read, it has finished by itself, and its status
 * counts.
 */
#include "write/content/producers.h"

#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "base/thread.h"
#include "write/content/pipeline.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/wait.h>

enum {
    LONGEST_PAUSE_MILLISECONDS = 32
};
static const double seconds_to_exit = 1;

/* PIDFD_GET_INFO is newer than the headers of many systems. Linux 6.15 added the exit status. */
struct pidfd_facts {
    uint64_t mask, cgroup;
    uint32_t ids[11];
    int32_t status;
};
#define GET_PIDFD_FACTS _IOWR(0xff, 11, struct pidfd_facts)
enum {
    FACT_EXIT_STATUS = 0x8
};

struct producers {
    int input;
    struct pipeline pipeline;
    bool is_sure; /* a process other than the caller was found to write `input` */
    int stop;     /* ends the thread; -1 if none runs */
    pthread_t thread;
};

static bool answers_no_with_1(const char *program)
{
    return program != NULL && (strcmp(program, "diff") == 0 || strcmp(program, "cmp") == 0 ||
                               strcmp(program, "grep") == 0);
}

static bool is_ready(int fd, int milliseconds)
{
    struct pollfd wanted = {.fd = fd, .events = POLLIN};
    return RETRY_UNTIL_STOPPED(poll(&wanted, 1, milliseconds)) > 0;
}

/*
 * /proc has the status until the process is reaped, and the pidfd from then on, so they are asked
 * in that order. What the process runs is noted while it lives, because that goes with it.
 */
static void update(struct producer *producer)
{
    if (producer->ended)
        return;
    const bool exited = producer->pidfd >= 0 && is_ready(producer->pidfd, 0);
    struct process *facts = &producer->facts;
    const bool there = process_read(producer->proc, facts);
    if (there) {
        AUTO_FREE char *program = process_program(producer->proc);
        producer->is_interpreter |=
            facts->catches_sigint && program != NULL && !program_is_shell(program);
        producer->may_answer_no = answers_no_with_1(facts->name) || answers_no_with_1(program) ||
                                  (facts->forked && (program != NULL ? program_is_shell(program)
                                                                     : producer->may_answer_no));
    }
    producer->ended =
        exited || facts->status != 0 || (producer->pidfd < 0 && (!there || facts->state == 'Z'));
    facts->exiting |= !there;
    producer->has_status = there;

    struct pidfd_facts reaped = {.mask = FACT_EXIT_STATUS};
    if (exited && facts->status == 0 &&
        RETRY(ioctl(producer->pidfd, GET_PIDFD_FACTS, &reaped)) == 0 &&
        (reaped.mask & FACT_EXIT_STATUS)) {
        facts->status = reaped.status;
        producer->has_status = true;
    }
}

/*
 * Python closes its files as it shuts down, some milliseconds before it exits. It drops its signal
 * handlers first, which tells that from a caller who has closed the pipe on purpose.
 */
static bool is_dying(const struct producer *caller)
{
    const struct process *facts = &caller->facts;
    return facts->exiting ||
           (caller->is_interpreter && !facts->catches_sigint && process_is_busy(facts));
}

static void look_at(struct pipeline *pipeline, size_t index)
{
    struct producer *producer = &pipeline->producers[index];
    const bool watched = producer->reader >= 0 && !producer->hung_up;
    /* Asked before the hang-up is, since a reader that has had all of its input lets go too. */
    const bool abandoned =
        watched && index > 0 && pipe_find_end(producer[-1].proc, &producer->pipe, false) < 0;
    producer->hung_up |= watched && pipe_has_hung_up(producer->reader);
    update(producer);
    /* Neither one that was cut short counts, nor a caller that has outlived its end. */
    if (watched && (producer->hung_up ? producer->is_caller && !is_dying(producer) : abandoned))
        fd_release(&producer->reader);
}

/* Nothing announces that a process has closed its input or run another program, hence the timer. */
static void *watch(void *argument)
{
    struct producers *producers = argument;
    struct pipeline *pipeline = &producers->pipeline;
    AUTO_FREE struct pollfd *events = resize(NULL, 2 * pipeline->count + 1, sizeof *events);
    for (int pause = 1;; pause = MIN(2 * pause, LONGEST_PAUSE_MILLISECONDS)) {
        size_t count = 0;
        events[count++] = (struct pollfd){producers->stop, POLLIN, 0};
        for (size_t i = 0; i < pipeline->count; i++) {
            const struct producer *producer = &pipeline->producers[i];
            events[count++] = (struct pollfd){producer->ended ? -1 : producer->pidfd, POLLIN, 0};
            events[count++] =
                (struct pollfd){producer->hung_up ? -1 : producer->reader, POLLRDHUP, 0};
        }
        if (RETRY(poll(events, count, pause)) < 0) {
            pipeline_release(pipeline); /* an unwatched pipe could hold its producer up for good */
            return NULL;
        }
        if (events[0].revents != 0)
            return NULL;
        for (size_t i = 0; i < pipeline->count; i++)
            look_at(pipeline, i);
    }
}

static void start(struct producers *producers)
{
    struct pipeline *pipeline = &producers->pipeline;
    if (pipeline->count == 0)
        pipeline_find(pipeline, producers->input);
    if (pipeline->count == 0)
        return;
    producers->is_sure = !pipeline->producers[0].is_caller;
    for (size_t i = 0; i < pipeline->count; i++) {
        pipeline->producers[i].may_answer_no = pipeline->producers[i].facts.forked ||
                                               answers_no_with_1(pipeline->producers[i].facts.name);
        update(&pipeline->producers[i]);
    }
    producers->stop = eventfd(0, EFD_CLOEXEC);
    if (producers->stop < 0 || !thread_start(&producers->thread, watch, producers)) {
        fd_release(&producers->stop);
        pipeline_release(pipeline);
    }
}

static void stop(struct producers *producers)
{
    if (producers->stop < 0)
        return;
    while (eventfd_write(producers->stop, 1) < 0 && errno == EINTR)
        continue;
    thread_join(producers->thread);
    fd_release(&producers->stop);
}

struct producers *producers_watch(int input)
{
    struct node node;
    if (node_of(input, &node) < 0 || (!S_ISFIFO(node.mode) && !S_ISSOCK(node.mode)))
        return NULL;
    const struct producers empty = {.input = input, .stop = -1};
    struct producers *producers = copy_bytes(&empty, sizeof empty);
    start(producers);
    return producers;
}

/* A shell holds the pipe itself until it has started the producer, and is then no caller. */
void producers_await_input(struct producers *producers)
{
    if (producers == NULL || producers->is_sure)
        return;
    (void)is_ready(producers->input, -1); /* a failure shows again at the read */
    stop(producers);
    struct pipeline *pipeline = &producers->pipeline;
    if (pipeline->count > 0) {
        struct producer *caller = &pipeline->producers[0];
        const bool has_let_go =
            caller->pipe.inode != 0 && pipe_find_end(caller->proc, &caller->pipe, true) < 0;
        update(caller);
        if (has_let_go && !is_dying(caller))
            pipeline_release(pipeline);
    }
    start(producers);
}

static bool has_finished_by_itself(const struct producer *producer)
{
    int unread = 0;
    return producer->reader >= 0 && producer->hung_up &&
           RETRY(ioctl(producer->reader, FIONREAD, &unread)) == 0 && unread == 0;
}

/* Without a pidfd, and for a caller that may turn out to live on, it takes a look now and then. */
static void await_end(struct producer *producer, double deadline)
{
    const bool polls = producer->pidfd < 0 || producer->is_caller;
    while (!producer->ended && (!producer->is_caller || is_dying(producer)) &&
           signals_pending() == 0) {
        const double left = deadline - seconds_now();
        if (left <= 0)
            return;
        (void)is_ready(producer->pidfd, polls ? 1 : (int)(left * 1000) + 1);
        update(producer);
    }
}

static bool has_failed(const struct producer *producer)
{
    const int status = producer->facts.status;
    return status != 0 &&
           !(producer->may_answer_no && WIFEXITED(status) && WEXITSTATUS(status) == 1);
}

bool producers_check(struct producers *producers, struct error *error, bool *seen)
{
    *seen = true;
    if (producers == NULL)
        return true;
    stop(producers);
    struct pipeline *pipeline = &producers->pipeline;
    for (size_t i = 0; i < pipeline->count; i++) {
        struct producer *producer = &pipeline->producers[i];
        look_at(pipeline, i);
        producer->counts = has_finished_by_itself(producer);
        fd_release(&producer->reader);
    }

    *seen = pipeline->count > 0 && !pipeline->partial;
    const double deadline = seconds_now() + seconds_to_exit;
    for (size_t i = 0; i < pipeline->count; i++) {
        struct producer *producer = &pipeline->producers[i];
        if (!producer->counts)
            continue;
        await_end(producer, deadline);
        *seen &= producer->ended && producer->has_status;
        if (!has_failed(producer))
            continue;
        AUTO_FREE char *title = text_format("the producer '%s'", producer->facts.name);
        (void)process_fail(error, ERROR_PRODUCER_FAILED, title, producer->facts.status);
        error_hint(error, "--no-pipefail takes its output all the same");
        return false;
    }
    return true;
}

void producers_free(struct producers **producers)
{
    if (*producers == NULL)
        return;
    stop(*producers);
    pipeline_release(&(*producers)->pipeline);
    free(TAKE(*producers));
}
