/* The updates of one run, which stand or fall together, and the means to take them step by step. */
#pragma once

#include "write/content/tree.h"
#include "write/parents.h"
#include "write/update.h"

struct set {
    const struct write_order *order;
    struct context *context;
    struct update **updates; /* in the order in which they were named */
    size_t count;
    struct tree_top **sources; /* the directories that --from names */
    size_t source_count;
    struct tree_directories trees;
    struct mirrors *mirrors; /* see write/mirror.h; or NULL */
    struct parents parents;
    struct record_writer record;
    struct update *host; /* beside whose marker the record lies; or NULL */

    unsigned looks; /* how often something has moved under us */
    bool spent; /* staged content is used up, or a failure is final: there is no other attempt */

    struct error error;      /* of the set as a whole */
    struct error late_error; /* of a sync that can no longer stop the write */
};

/* Takes an update from one state to the next, unless the step itself ends it otherwise. */
struct step_spec {
    enum update_state from;
    bool (*take)(struct update *update);
    enum update_state to;
    const char *verb; /* for progress: "staged"; or NULL */
    bool tries_all;   /* so that every update that would fail says so */
};

struct update *set_add(struct set *set, const char *path, const struct write_request *request);
/* Takes over the request. */
struct update *set_add_own(struct set *set, const char *path, struct own_request *own);
/*
 * Takes the step with each update that is ready for it. A step may start a command, and is over
 * when that is. Returns false if a failure has stopped the set.
 */
bool set_step(struct set *set, struct step_spec step);
/* After an update has failed: drops it and returns true, if the others may go on. */
bool set_survives(struct set *set, struct update *failed);
/* Whether the set has stopped only because a target has moved. If so, all start again. */
bool set_starts_again(struct set *set);
size_t set_count_in(const struct set *set, enum update_state state);
void set_release(struct set *set);

/* Removes what was prepared and is no longer needed, unless the update keeps its way back. */
void update_forget_plan(struct update *update);
/* Releases the lock and all that depends on it. Input that cannot be had again is kept. */
void update_unlock(struct update *update);
