/* Whether the user can do a thing with a path: --need, and its reverse, --deny. */
#pragma once

#include "check/result.h"

/* Answers `result->question`, setting all but the status and what only a shown result has. */
void judge_need(const struct subject *subject, struct check_result *result);
/* Whether the user could make the name that the walk did not find. */
bool could_create(const struct subject *subject, const struct walk *walk);
