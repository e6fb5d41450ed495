/* What the files that outlive a crash are kept with, for the length of one run. */
#pragma once

#include "access/user.h"
#include "fs/sync.h"

/* The roles of a target's working files, for temp_name(). */
#define ROLE_INPUT "in"     /* input that was read before the lock */
#define ROLE_NEW "new"      /* the new content */
#define ROLE_OLD "old"      /* the old file, until the commit */
#define ROLE_BACKUP "bak"   /* a backup, until it takes its name */
#define ROLE_CHECK "check"  /* the directory of the copy for --validate */
#define ROLE_JOURNAL "undo" /* an undo copy, a marker or a record, until it is whole */
#define ROLE_MARKER "set"
#define ROLE_LOCK "lock"
#define ROLE_QUEUE "queue"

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
