/*
 * A write, from its arguments to its exit status. If a stop signal came before the commit, it dies
 * of that.
 */
#pragma once

#include "cli/write_options.h"

/* `arguments` are the words after the program's name, NULL-terminated. */
int write_main(char **arguments);
/* Carries out and reports a request, or only reports `usage` if that holds a fault. Clears it. */
int write_command_run(const struct write_invocation *invocation, struct error *usage);
