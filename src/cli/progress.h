/*
 * Bytes read and the rate, or files done, on stderr: one line that is redrawn on a terminal, a line
 * a second elsewhere.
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
    bool line_is_open;
};

struct progress progress_start(enum progress_mode mode);
void progress_update(struct progress *progress, off_t bytes);
/* The line is ended once `done` reaches `total`. */
void progress_count(struct progress *progress, const char *verb, size_t done, size_t total);
/* Ends a line that is being redrawn, so that a message can follow. */
void progress_break(struct progress *progress);
/* Leaves the total on a line of its own, if there has been, or should be, anything to see. */
void progress_end(struct progress *progress, off_t bytes);
