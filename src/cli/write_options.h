/* The command line of a write, turned into a request before anything runs. */
#pragma once

#include "write/request.h"

#include <stdio.h>

enum write_task {
    TASK_WRITE,
    TASK_HELP,
    TASK_VERSION,
};

struct write_output {
    bool json, verbose, quiet, progress, diff, exit_code;
    bool as_sponge; /* which lacks the options that hints name */
};

struct write_invocation {
    enum write_task task;
    void (*help)(FILE *stream);
    struct write_order order;
    struct viewpoint viewpoint;
    struct write_output output;
};

/*
 * Keeps parsing after a usage error, which it leaves in `error`, so that a later --json or --quiet
 * still decides how that error is reported.
 */
void write_options_parse(char **arguments, struct write_invocation *invocation,
                         struct error *error);
void write_invocation_release(struct write_invocation *invocation);
