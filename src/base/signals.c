#include "base/signals.h"

#include <signal.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_UNEXPLAINED_INTERRUPTS = 16,
    TICK_MICROSECONDS = 50 * 1000,
};

static volatile sig_atomic_t stop_signal;
static volatile sig_atomic_t signal_arrived;

static void on_wake(int number)
{
    (void)number;
    signal_arrived = 1;
}

static void on_stop(int number)
{
    stop_signal = number;
    signal_arrived = 1;
    /* If this came between a look at the flag and a blocking call, the alarm ends that call. */
    alarm(1);
}

/* sigaction() and its kin fail only on a bad argument, so their results are not looked at. */
static void set_handler(int number, void (*handler)(int))
{
    const struct sigaction action = {.sa_handler = handler};
    (void)sigaction(number, &action, NULL);
}

static void catch_unless_ignored(int number, void (*handler)(int))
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
    set_handler(SIGALRM, on_wake);
    /* Left ignored, this one would throw away the exit status of commands. */
    set_handler(SIGCHLD, SIG_DFL);

    sigset_t alarm_only;
    (void)sigemptyset(&alarm_only);
    (void)sigaddset(&alarm_only, SIGALRM);
    (void)sigprocmask(SIG_UNBLOCK, &alarm_only, NULL);
}

int signals_pending(void)
{
    return stop_signal;
}

void signals_reraise(void)
{
    if (stop_signal != 0) {
        set_handler(stop_signal, SIG_DFL);
        (void)raise(stop_signal);
    }
}

void signals_tick(bool on)
{
    const struct timeval period = {.tv_usec = on ? TICK_MICROSECONDS : 0};
    const struct itimerval timer = {.it_interval = period, .it_value = period};
    (void)setitimer(ITIMER_REAL, &timer, NULL);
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
