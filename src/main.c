/*
 * safewrite: write a file without losing its content or its identity.
 *
 * Includes point down this list, and docs/source.md says more.
 *
 *   cli/      arguments to a request; a result to text, JSON and an exit status
 *   check/    checkperm: needs, assertions, trees, policies and fixes
 *   write/    one write; transaction.c reads from top to bottom
 *   access/   who a user is, and the kernel's rules as pure functions
 *   fs/       the descriptor walk, file identity, locks, temporary files and copying
 *   base/     errors, descriptors, signals, text, JSON, numbers and digests
 */
#include "base/error.h"
#include "base/fd.h"
#include "cli/checkperm.h"
#include "cli/sponge.h"
#include "cli/write_command.h"

#include <errno.h>
#include <string.h>

int main(int argc, char **argv)
{
    /* There may be nowhere safe to say why. */
    if (argc < 1 || fd_fill_standard() < 0)
        return EXIT_FAILED;

    if (strcmp(program_invocation_short_name, "sponge") == 0)
        return sponge_main(argv + 1);
    if (argc > 1 && strcmp(argv[1], "checkperm") == 0)
        return checkperm_main(argv + 2);
    return write_main(argv + 1);
}
