/* --diff: what the write changes, as diff(1) prints it and `patch -p0` reads it. */
#pragma once

#include "write/update.h"

/* Starts diff if it is asked for, to fill `update->report.diff`. */
bool diff_start(struct update *update);
