/*
 * One table of functions for each kind of member, from preparing it to undoing it after a crash. An
 * operation moves bytes and names, and knows nothing of verification, reports or dry runs.
 */
#pragma once

#include "recover/incident.h"
#include "write/update.h"

/* The order in which a set is applied, so that a reader meets as few dead references as can be. */
enum phase {
    PHASE_CREATE,
    PHASE_IN_PLACE, /* the only one that readers do not see happen at one moment */
    PHASE_REPLACE,
    PHASE_LINK,
    PHASE_REMOVE,
    PHASE_LIMIT,
};

struct op {
    /* Does all that can fail and that nobody can see. Syncs may be left for later. */
    bool (*prepare)(struct update *update);
    /*
     * Fills in what a record needs, and gives the undo copy if there is one. Returns false if no
     * other run could roll the write back.
     */
    bool (*describe)(struct update *update, struct record_member *member,
                     const struct undo_copy **copy);
    /* Gives the old file a second name, once a record says so. May be NULL. */
    bool (*keep_old)(struct update *update);
    /* The last look before any target is touched. */
    bool (*confirm)(struct update *update);
    /* Sets `touched` once there is something to roll back. */
    bool (*apply)(struct update *update);
    /* After `apply`, whether that has failed or not. A failure fills `obstruction`. */
    bool (*rollback)(struct update *update);
    /* The slow part of `finish`, which may be NULL. It touches nothing that updates share. */
    void (*cleanup)(struct update *update);
    /* Frees `plan.work`, and removes the way back unless the update keeps its evidence. */
    void (*finish)(struct update *update);
    enum phase phase;

    struct member_ops recovery;
};

extern const struct op op_create, op_replace;                  /* rename.c */
extern const struct op op_in_place;                            /* inplace.c */
extern const struct op op_remove;                              /* remove.c */
extern const struct op op_make_directory, op_remove_directory; /* directory.c */
extern const struct op op_stream;                              /* stream.c */

/* Fails unless the request suits a stream, which this target is. */
bool stream_check_request(struct update *update);
/* For a dry run: warns as a write in place would, and leaves in the plan the mode that it would. */
void inplace_predict(struct update *update);
