/* What a write says: lines of JSON on stdout, or lines of text on stderr. */
#pragma once

#include "cli/write_options.h"
#include "write/result.h"

/* "safewrite: PATH: LABELtext", escaped, in one write. `path` may be NULL. */
void report_line(const char *path, const char *label, const char *text);
/* The diffs on stdout; then each failure, or after a dry run each prediction. */
void report_text(const struct write_invocation *invocation, const struct write_results *results);
/* A line for each member. */
void report_json(const struct write_invocation *invocation, const struct write_results *results);
