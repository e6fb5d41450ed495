/*
 * Choosing the strategy by trying: the new file is made, given the target's identity and compared.
 * The target is not touched. A dry run predicts in place of trying.
 */
#pragma once

#include "write/update.h"

/* Chooses, and has the backup and the strategy prepare. */
bool plan_prepare(struct update *update);
bool plan_predict(struct update *update);

/* The identity that the target is to have, as far as that can be told without trying. */
bool plan_foresee_identity(struct update *update, struct identity *identity);
/* Warns of what the finished write has not kept. */
void plan_report_losses(struct update *update);
