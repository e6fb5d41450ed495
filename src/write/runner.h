/*
 * Running the user's commands and scripts, several at once if that is allowed. They get no
 * descriptor of ours but those that they are given, and they die if we are killed. Their orphans
 * become ours, and are reaped as they end.
 */
#pragma once

#include "base/error.h"
#include "base/process.h"

#include <signal.h>
#include <sys/resource.h>

struct launch {
    char *const *arguments;
    int input;          /* -1 for an empty one */
    int inherited;      /* one more descriptor that it keeps, or 0 */
    const char *target; /* for SAFEWRITE_TARGET, or NULL */
};

struct command {
    const char *title; /* "the --verify script" */
    struct error *error;
    enum error_code code;
    int highest_success;
    bool heeds_signals; /* a stop signal is passed on to it, and its exit status still decides */

    /* Reads once from `output`. If this is NULL, what it prints goes to our stderr. */
    bool (*take_output)(struct command *command, bool *ended);
    /* Called once, however it ends, and has the last word. It may be NULL. */
    bool (*finish)(struct command *command, bool succeeded);
    void *owner, *data;

    /* The runner's. */
    pid_t pid; /* 0 once it has ended */
    int output;
    int status;
    bool broken;
};

struct runner {
    struct command *commands;
    size_t count, limit;
    int ends; /* tells of children that have ended; -1 until the first command */
    int signals_passed;
    sigset_t mask;         /* as we were started with */
    struct rlimit files;   /* likewise; all zeros if we have not changed it */
    struct pid_list older; /* children that we were started with */
};

#define RUNNER_INIT(jobs) ((struct runner){.limit = (jobs), .ends = -1})

/* If it cannot be started, it has been concluded. */
bool runner_start(struct runner *runner, struct command command, struct launch launch);
/* Runs `sh -c SCRIPT` with `operands` from $1 on. `launch` has no arguments. */
bool runner_start_script(struct runner *runner, struct command command, struct launch launch,
                         const char *script, const char *const operands[], size_t count);
/* Waits until one command is over, or a stop signal ends one. Returns what its conclusion says. */
bool runner_await(struct runner *runner, void **owner);
/* Ends those that still run, and all that they started. */
void runner_stop(struct runner *runner);
void runner_release(struct runner *runner);
