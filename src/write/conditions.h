/* What the request demands of the target and its new content, and when nothing need be written. */
#pragma once

#include "write/update.h"

/* Whether they would end the update on what a look without the lock shows, which proves nothing. */
bool conditions_would_end(struct update *update);

/* Each of these steps may find that there is nothing to write, and leave the update UNCHANGED. */
bool conditions_check_before_input(struct update *update);
bool conditions_check_under_lock(struct update *update);
bool conditions_check_content(struct update *update);

/* Notes whether the staged content is what the target has, and its digest if that is wanted. */
bool conditions_compare(struct update *update);
/*
 * Whoever wrote a file that stays as it is may not have synced it. Has its directory synced later,
 * and returns whether the caller is to sync the target's descriptor.
 */
bool conditions_prepare_sync(struct update *update);
