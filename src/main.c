/*
 * safewrite: write files without losing their content or their identity.
 *
 * Includes point down this list, and docs/source.md says more.
 *
 *   cli/      arguments to a request; a result to text, JSON and an exit status
 *   check/    checkperm: needs, assertions, trees, policies and fixes
 *   write/    the transaction over a set of files; transaction.c shows the whole order
 *   journal/  what outlives a crash: undo copies, and the record of a set
 *   access/   who a user is, and the kernel's rules as pure functions
 *   fs/       the descriptor walk, file identity, locks, temporary files, copying and syncing
 *   base/     errors, descriptors, signals, text, JSON, numbers and digests
 *   os/       what differs between C libraries
 */
#include "base/error.h"
#include "base/fd.h"
#include "cli/checkperm.h"
#include "cli/commands.h"

#include <errno.h>
#include <string.h>

int main(int argc, char **argv)
{
    /* Fail without a message, since stderr may be closed. */
    if (argc < 1 || fd_fill_standard() < 0)
        return EXIT_FAILED;

    if (strcmp(program_invocation_short_name, "sponge") == 0)
        return sponge_main(argv + 1);
    if (argc > 1 && strcmp(argv[1], "checkperm") == 0)
        return checkperm_main(argv + 2);
    return write_main(argv + 1);
}
