/* What the targets of one run share: who writes, the directories, and the means to sync and run. */
#pragma once

#include "fs/bind_mounts.h"
#include "journal/journal.h"
#include "write/result.h"
#include "write/runner.h"

/* One timeout covers all waits. */
struct lock_deadline {
    double timeout;
    double since; /* the first time a lock was busy, or 0 */
    bool told;    /* the user has heard that we wait */
};

/* The files that shells have open where they keep their scripts. See write/holders.c. */
struct running_scripts {
    struct running_script {
        pid_t pid;
        int number;
        struct node file;
    } *items;
    size_t count;
    bool listed;
};

struct context {
    struct user *caller;
    const struct root *root; /* NULL but for --root */
    mode_t umask;
    struct directory *beneath; /* NULL but for --beneath */
    bool read_only;            /* a dry run, which leaves nothing behind on any disk */
    bool several;              /* a set closes idle descriptors, to stay under RLIMIT_NOFILE */

    const struct observer *observer;
    struct directories directories;
    struct syncer syncer;
    struct journal journal;
    struct runner runner;
    struct lock_deadline lock_deadline;
    struct bind_mounts bind_mounts;
    struct running_scripts scripts;
    struct validation_copy *spare_copies; /* a list of those whose script has ended */
    void *recovery_log;                   /* see write/recover_incident.h */
    char **littered;                      /* the directories where a dead run has left something */
    size_t littered_count;
};

static inline void context_note_litter(struct context *context, const struct directory *directory)
{
    context->littered = grow(context->littered, context->littered_count, sizeof *context->littered);
    context->littered[context->littered_count++] = copy_string(directory->path);
}
