/* Where the input of an update comes from. A source fills the stage, and knows no more of it. */
#pragma once

#include "write/update.h"

struct source {
    /* Leaves `update->input.stage` complete, or has started a command whose conclusion will. */
    bool (*take)(struct update *update);
    bool needs_lock;
    bool lasts_one_lock; /* what it gave is discarded with the lock */
    bool runs_once;      /* and cannot be had again */
};

/* file.c */
extern const struct source source_stdin, source_file, source_tree_file;
/* Finds the processes that feed an inherited descriptor, while they are still there to be found. */
void source_watch_producers(struct update *update);
/* command.c */
extern const struct source source_exec, source_exec_if_missing, source_filter;

/* The descriptor that the request's input comes through, if it is an inherited one; or -1. */
int source_descriptor(const struct write_request *request);
const struct source *source_for(const struct write_request *request);

/* Each takes the input if this is its source's moment, and applies the conditions on it. */
bool source_take_before_lock(struct update *update);
bool source_take_under_lock(struct update *update);
/* Whether whatever produces the input has been free to read the target, without its lock. */
bool source_may_have_read_target(const struct update *update);
/* For a source, once the stage is complete. */
bool source_has_ended(struct update *update);
/* Fails for empty input or one newline, unless that is allowed or loses nothing. */
bool source_check_empty(struct update *update);
