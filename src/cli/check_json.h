/* checkperm's results as JSON. The keys are public. */
#pragma once

#include "base/json.h"
#include "check/report.h"

/* Without the first and the last, each result is a line of its own. */
void check_json_begin(struct json *json);
void check_json_result(struct json *json, const struct report *report,
                       const struct check_result *result);
void check_json_end(struct json *json, const size_t totals[], bool cut_short);
