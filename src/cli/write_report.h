/* What a write says: one line of JSON on stdout, or lines of text on stderr. */
#pragma once

#include "cli/write_options.h"
#include "write/result.h"

/* "safewrite: PATH: LABELtext", escaped, in one write. `path` may be NULL. */
void report_line(const char *path, const char *label, const char *text);
/* The failure, if there is one; after a dry run, the prediction. */
void report_text(const struct write_request *request, const struct write_result *result,
                 const struct write_output *output);
void report_json(const struct write_request *request, const struct write_result *result);
