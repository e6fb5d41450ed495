/* The need `run`: execve(2) of a file, and of each interpreter that it takes to start it. */
#pragma once

#include "check/result.h"

/*
 * For a file that the user has reached. Returns the errno that would remain without the blockers.
 * Where an interpreter is refused, the blocker that says so is doubtful, and those after it decide.
 */
int may_run(const struct subject *subject, struct check_result *result);
