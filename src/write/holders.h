/*
 * Other programs that hold the target: by a mount, by a descriptor that writes, or as the script
 * that they run. A rename would leave the first two with the old file, and a write in place would
 * derail the third.
 */
#pragma once

#include "write/update.h"

/* Adds what stands in the way of a rename to the plan. Fails if neither strategy would be safe. */
bool holders_survey(struct update *update);
/* Fails if a write in place would harm a holder, or show it too much, and was not asked for. */
bool holders_check_in_place(struct update *update);
