/* Results in words. */
#pragma once

#include "check/result.h"

/* Fills in what only a shown result has. */
void describe_result(const struct subject *subject, struct check_result *result);
/* For a weak point that --secure found: "anyone can write it" and so on. */
const char *describe_weakness(enum rule rule);
