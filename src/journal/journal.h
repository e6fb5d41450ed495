/* What the files that outlive a crash are kept with, for the length of one run. */
#pragma once

#include "access/user.h"
#include "fs/sync.h"

/* In the name of a file of the journal while it is being made. */
#define ROLE_JOURNAL "undo"

struct journal {
    const struct user *caller;
    struct directories *directories;
    struct syncer *syncer;

    /* The state directories, as journal/places.c last found them. */
    struct {
        struct directory *directory;
        bool absent;
    } states[3];
};
