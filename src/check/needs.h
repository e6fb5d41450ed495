/* Whether the user can do a thing with a path: --need, and its reverse, --deny. */
#pragma once

#include "check/result.h"

/* Answers `result->question`, setting all but the status and what only a shown result has. */
void judge_need(const struct subject *subject, struct check_result *result);
/* Whether the user could make the name that the walk did not find. */
bool could_create(const struct subject *subject, const struct walk *walk);

/* The one right, on one object, without which a need cannot be met. */
struct gate {
    const struct object *object;
    unsigned right;
};

/* For the result of a need that could be met. */
struct gate need_gate(const struct check_result *result);
