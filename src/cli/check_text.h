/* checkperm's results for a person: what is wrong, where on the path, and what to type. */
#pragma once

#include "cli/check_output.h"

void check_text_report(struct output *output, const struct report *report);
void check_text_summary(const struct output *output, const size_t totals[]);
