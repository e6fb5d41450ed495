/*
 * --line and --block: the new content is the old with the input put in its place. Every other byte
 * stays, new lines end as the file's first one does, and doing it twice changes nothing more.
 */
#pragma once

#include "write/update.h"

/* With the lock and the input: fills `update->input.edited`, if an edit is asked for. */
bool edit_apply(struct update *update);
