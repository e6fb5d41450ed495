/*
 * Finding the processes that feed a pipe or a socket: those whose status a shell would test under
 * `pipefail`. Each is the one child of the shell that writes a pipe, and its own children are its
 * own business. If an ancestor of ours writes the pipe, it is the only producer.
 */
#pragma once

#include "base/process.h"
#include "fs/node.h"

struct producer {
    int proc;
    int pidfd;        /* -1 before Linux 5.3 */
    bool is_caller;   /* an ancestor of ours */
    struct node pipe; /* as it has it open */
    int reader;       /* our own descriptor on that pipe, or -1 once it is closed */

    /* For write/producers.c. */
    struct process facts;
    bool may_answer_no;  /* its status 1 is no failure */
    bool is_interpreter; /* it is no shell, and has had a handler for SIGINT */
    bool hung_up, ended;
    bool has_status; /* `facts.status` is its last word, once it has ended */
    bool counts;     /* its status may refuse the input */
};

/* Start from all zeros. */
struct pipeline {
    struct producer *producers; /* from the nearest upstream */
    size_t count;
    bool partial; /* the last of them reads a pipe whose writer was not found */
};

/*
 * While the pipeline holds their readers, producers do not notice that their real reader is
 * gone.
 */
void pipeline_find(struct pipeline *pipeline, int input);
void pipeline_release(struct pipeline *pipeline);

/* The number under which a process has one end of a pipe open, or -1. */
int pipe_find_end(int proc, const struct node *pipe, bool writing);
/* Whether nothing more can be written to it. */
bool pipe_has_hung_up(int reader);
