/*
 * Checks all that lies below a directory, by descriptors and never through a symbolic link.
 *
 * An entry that vanishes is skipped, but a directory that cannot be listed is reported as an error.
 * Memory does not depend on the number of entries, and grows by a few hundred bytes a level. At
 * most a dozen descriptors are open.
 */
#pragma once

#include "check/selection.h"

/* `walk` is that of `top`, and has found a directory. Afterwards it is fit only to be released. */
void tree_check(struct reporter *reporter, struct selection *selection, struct subject top,
                struct walk *walk);
