/* What the targets of one run share: who writes, the directories, and the means to sync and run. */
#pragma once

#include "journal/journal.h"
#include "write/result.h"
#include "write/runner.h"

/* One timeout covers all waits. */
struct patience {
    double timeout;
    double since; /* the first time a lock was busy, or 0 */
    bool told;    /* the user has heard that we wait */
};

struct context {
    struct user *caller;
    const struct root *root; /* NULL but for --root */
    mode_t umask;
    struct directory *beneath; /* NULL but for --beneath */
    bool read_only;            /* a dry run, which leaves nothing behind on any disk */
    bool several;              /* there is more than one target, so descriptors are dear */
    bool told_of_blind_validator;

    const struct observer *observer;
    struct directories directories;
    struct syncer syncer;
    struct journal journal;
    struct runner runner;
    struct patience patience;
    char **settled; /* the paths that --recover has settled as members of a set, in order */
    size_t settled_count;
};
