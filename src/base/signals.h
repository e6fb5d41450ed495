/*
 * Signals, turned into a flag that the work polls where stopping is safe.
 *
 * After signals_catch(), SIGINT, SIGTERM and SIGHUP only interrupt blocking calls, and a broken
 * pipe or the file size limit is an errno instead of a death. Signals that were ignored at start
 * stay ignored, and commands inherit the dispositions that we were given.
 */
#pragma once

#include "base/error.h"

#include <errno.h>
#include <stdbool.h>

void signals_catch(void);
/* The signal that asked us to stop, or 0. */
int signals_pending(void);
/* Fails if there is one. */
bool check_not_stopped(struct error *error);
/* How many have come. */
int signals_count(void);
/* Whether the last was Ctrl-C, which the rest of our process group has had too. */
bool signals_from_terminal(void);
/* Dies of that signal, if there is one. */
void signals_reraise(void);

/* Makes blocking calls return EINTR once seconds_now() has reached `deadline`, and not before. */
void signals_wake_at(double deadline);
void signals_wake_never(void);
double seconds_now(void);
void nap_milliseconds(long milliseconds);

/*
 * Whether a call that has just failed should be made again. Only EINTR is, and not for ever when
 * no signal explains it: a file system that always answers EINTR must not hang us.
 */
bool interrupted(unsigned *unexplained);

/* Makes a call that returns a negative value on failure, again while it is interrupted. */
#define RETRY(call) RETRY_WHILE(call, true)

/* As RETRY, for calls that may block for good: gives up, with EINTR, once we are asked to stop. */
#define RETRY_UNTIL_STOPPED(call) RETRY_WHILE(call, signals_pending() == 0)

#define RETRY_WHILE(call, condition)                                          \
    ({                                                                        \
        unsigned retry_count = 0;                                             \
        __typeof__(call) retry_result;                                        \
        do                                                                    \
            retry_result = (condition) ? (call) : (errno = EINTR, -1);        \
        while (retry_result < 0 && (condition) && interrupted(&retry_count)); \
        retry_result;                                                         \
    })
