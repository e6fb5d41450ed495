/* --validate and --verify. Each succeeds at once if it was not asked for. */
#pragma once

#include "write/stage.h"

/* The script gets a copy of its own, so nothing that it does can change what is written. */
bool hook_validate(struct job *job, const struct target *target, const struct stage *stage);
bool hook_verify(struct job *job);
