/*
 * Running the user's commands and scripts. They get no descriptor of ours but their stdin and
 * stdout, and they die if we are killed.
 */
#pragma once

#include "base/process.h"
#include "write/job.h"

struct command {
    pid_t pid;             /* 0 when none runs */
    bool stoppable;        /* a stop signal ends it and all that it started */
    struct pid_list older; /* children that we had before, which are not the command's */
};

/* How a command is named in messages, and what its failure is. */
struct command_role {
    const char *title;
    enum error_code code;
};

/* `input` may be -1 for an empty one. */
bool command_start(struct job *job, struct command *command, struct command_role role,
                   char *const arguments[], int input, int output);
/* Waits, and fails unless it exits 0. Before the commit, a stop signal ends the wait. */
bool command_finish(struct job *job, struct command *command, struct command_role role);
/* Ends a command that was not finished, and all that it started. */
void command_release(struct command *command);

/* Runs `sh -c SCRIPT` with `path` as $1 and its stdout on our stderr. */
bool command_run_script(struct job *job, struct command_role role, const char *script,
                        const char *path, int input);
