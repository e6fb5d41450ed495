/*
 * Choosing the strategy by trying: the new file is made, given the target's identity and compared.
 * The target is not touched. A dry run predicts in place of trying.
 */
#pragma once

#include "write/update.h"

/* Chooses, and has the backup and the strategy prepare. */
bool plan_prepare(struct update *update);
bool plan_predict(struct update *update);
/* Sets `moved` if the target is no longer what the plan was made from. */
bool plan_confirm(struct update *update);

/* The identity that the target is to have, as far as that can be told without trying. */
bool plan_foresee_identity(struct update *update, struct identity *identity);
struct attributes identity_attributes(const struct identity *identity);
/* Fails if the request names the mode or the owner, and that is among the `lost` aspects. */
bool plan_check_requested(struct target *target, unsigned lost);
/* The aspects of the target whose ids may be unmapped, and must not be copied. */
unsigned unmapped_aspects(const struct target *target, struct owner given);
/* Warns of what the finished write has not kept. */
void plan_report_losses(struct update *update);
