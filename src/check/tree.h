/*
 * Checks all that lies below a directory, by descriptors and never through a link.
 *
 * It holds a dozen descriptors at most. Memory does not depend on the number of entries, and
 * grows by a few hundred bytes a level.
 */
#pragma once

#include "check/report.h"

/* Whether --include and --only-type let an object with this mode be checked. */
bool tree_selects(const struct check_request *request, mode_t mode, const char *name,
                  const char *relative_path);
/* `walk` is that of `top`, and has found a directory. Afterwards it is fit only to be released. */
void tree_check(struct reporter *reporter, struct subject top, struct walk *walk);
