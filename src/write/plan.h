/*
 * Choosing the strategy by trying: the new file is made, given the target's identity and compared.
 * If the choice is a rename, that file is left synced and closed, ready for it. The target is not
 * touched. A dry run predicts in place of trying.
 */
#pragma once

#include "write/parents.h"
#include "write/stage.h"

struct plan {
    struct choice choice;
    struct obstacles obstacles;
    struct identity found; /* the target's, when the plan was made */
    struct node found_node;
    struct identity identity; /* that the target is to have */
    struct tempfile *file;    /* the new file: the stage's, or `own` */
    struct tempfile own;
};

#define PLAN_INIT ((struct plan){.own = TEMPFILE_INIT})

bool plan_make(struct job *job, const struct target *target, struct stage *stage,
               const struct parents *parents, struct plan *plan);
/* Chooses again from `obstacles`. Fails if no strategy that was allowed is left. */
bool plan_choose(struct job *job, const struct target *target, struct plan *plan);
/* Fails with target_changed if the target is no longer what the plan was made from. */
bool plan_confirm(struct job *job, struct target *target, const struct plan *plan);
struct attributes plan_attributes(const struct plan *plan);
/* Warns of what the finished write has not kept. */
void plan_report_losses(struct job *job, const struct plan *plan);
void plan_release(struct plan *plan);
