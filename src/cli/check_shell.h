/* Commands as a shell reads them. No name can become code, or hide any from whoever reads them. */
#pragma once

#include "check/overhaul.h"

#include <stdio.h>

/* One printable line, to be pasted into an interactive shell. */
MUST_USE char *command_for_terminal(const struct fix_command *command);
/* --format=sh: a script for any POSIX shell. The overhaul has had its last round. */
void check_script_print(FILE *stream, const struct overhaul *overhaul, bool cut_short);
