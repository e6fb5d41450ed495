/*
 * The commands that write, each from its arguments to its exit status. `arguments` are the words
 * after the program's name, NULL-terminated. If a stop signal came before the commit, a command
 * dies of that signal.
 */
#pragma once

#include "cli/write_options.h"

int write_main(char **arguments);
/* The program under the name `sponge`: moreutils' command line, with safewrite's guarantees. */
int sponge_main(char **arguments);

/* Carries out and reports a request, or only reports `usage` if that holds an error. Clears it. */
int write_command_run(const struct write_invocation *invocation, struct error *usage);
