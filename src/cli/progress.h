/*
 * Bytes read and the rate, on stderr: one line that is redrawn on a terminal, a line a second
 * elsewhere.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum progress_mode {
    PROGRESS_NEVER,
    PROGRESS_IF_SLOW, /* and only on a terminal */
    PROGRESS_ALWAYS,
};

struct progress {
    enum progress_mode mode;
    double started, next_update;
    bool shown;
};

struct progress progress_start(enum progress_mode mode);
void progress_update(struct progress *progress, off_t bytes);
/* Leaves the total on a line of its own, if there has been, or should be, anything to see. */
void progress_end(struct progress *progress, off_t bytes);
