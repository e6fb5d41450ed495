#include "base/signals.h"

#include "base/memory.h"
#include "os/compat.h"

#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_UNEXPLAINED_INTERRUPTS = 16,
    REPEAT_MICROSECONDS = 50 * 1000,
    LONGEST_TIMER_SECONDS = 100 * 1000 * 1000,
};

static volatile sig_atomic_t stop_signal;
static volatile sig_atomic_t signal_arrived;
static volatile sig_atomic_t stop_count;
static volatile sig_atomic_t from_terminal;

typedef void handler_function(int number, siginfo_t *origin, void *context);

static void on_wake(UNUSED int number, UNUSED siginfo_t *origin, UNUSED void *context)
{
    signal_arrived = 1;
}

static void on_stop(int number, siginfo_t *origin, UNUSED void *context)
{
    stop_signal = number;
    signal_arrived = 1;
    from_terminal = number == SIGINT && origin->si_code == SI_KERNEL;
    stop_count = stop_count + 1;
    /* If the signal came after the flag was tested but before a blocking call, SIGALRM ends it. */
    alarm(1);
}

/* sigaction() and its kin fail only on a bad argument, so their results are not looked at. */
static void set_handler(int number, handler_function *handler)
{
    const struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO};
    (void)sigaction(number, &action, NULL);
}

static void set_default(int number)
{
    const struct sigaction action = {.sa_handler = SIG_DFL};
    (void)sigaction(number, &action, NULL);
}

static void catch_unless_ignored(int number, handler_function *handler)
{
    struct sigaction current = {0};
    (void)sigaction(number, NULL, &current);
    if (current.sa_handler != SIG_IGN)
        set_handler(number, handler);
}

void signals_catch(void)
{
    catch_unless_ignored(SIGINT, on_stop);
    catch_unless_ignored(SIGTERM, on_stop);
    catch_unless_ignored(SIGHUP, on_stop);
    /* A handler, unlike SIG_IGN, is not handed down to commands. */
    catch_unless_ignored(SIGPIPE, on_wake);
    catch_unless_ignored(SIGXFSZ, on_wake);
    catch_unless_ignored(SIGIO, on_wake); /* somebody has broken a lease of ours */
    set_handler(SIGALRM, on_wake);
    /* An ignored SIGCHLD would make the kernel discard the exit status of commands. */
    set_default(SIGCHLD);

    sigset_t alarm_only;
    (void)sigemptyset(&alarm_only);
    (void)sigaddset(&alarm_only, SIGALRM);
    (void)sigprocmask(SIG_UNBLOCK, &alarm_only, NULL);
}

int signals_pending(void)
{
    return stop_signal;
}

int signals_count(void)
{
    return stop_count;
}

bool signals_from_terminal(void)
{
    return from_terminal;
}

void signals_reraise(void)
{
    if (stop_signal != 0) {
        set_default(stop_signal);
        (void)raise(stop_signal);
    }
}

/* The alarm repeats, in case the first comes just before the call that it is meant to end. */
void signals_wake_at(double deadline)
{
    const double delay = MIN(deadline - seconds_now(), LONGEST_TIMER_SECONDS);
    const long long microseconds = delay > 0 ? (long long)(delay * 1e6) + 1 : 1;
    const struct itimerval timer = {
        .it_interval = {.tv_usec = REPEAT_MICROSECONDS},
        .it_value = {(time_t)(microseconds / 1000000), (suseconds_t)(microseconds % 1000000)},
    };
    (void)setitimer(ITIMER_REAL, &timer, NULL);
}

void signals_wake_never(void)
{
    (void)setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

double seconds_now(void)
{
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void nap_milliseconds(long milliseconds)
{
    const struct timespec duration = {.tv_nsec = milliseconds * 1000 * 1000};
    (void)nanosleep(&duration, NULL); /* every caller polls, so waking early is harmless */
}

bool interrupted(unsigned *unexplained)
{
    if (errno != EINTR)
        return false;
    if (signal_arrived) {
        signal_arrived = 0;
        return true;
    }
    return ++*unexplained < MAX_UNEXPLAINED_INTERRUPTS;
}

bool check_not_stopped(struct error *error)
{
    return signals_pending() == 0 ||
           fail(error, ERROR_INTERRUPTED, 0, "stopped by SIG%s", sigabbrev_np(signals_pending()));
}
