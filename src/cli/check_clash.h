/* No report replaces a file that the same command line names for another purpose. */
#pragma once

#include "cli/check_options.h"

/*
 * Fails if a report leads to a policy, a list of paths, another report, or a file that is named to
 * be checked under `root`, which may be NULL. A tree, list or policy may well select the last run's
 * report, so what they select does not count.
 */
bool refuse_clashing_reports(const struct check_options *options, const struct root *root,
                             struct error *error);
