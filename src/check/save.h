/* The need `save`: what `safewrite PATH` would do, from the rules that the write itself uses. */
#pragma once

#include "check/result.h"

/* Adds what stands in the way, once the user has reached a file or the place for one. */
void may_save(const struct subject *subject, struct check_result *result);
/* How a write that is allowed would be made; STRATEGY_AUTO if that cannot be told. */
struct choice save_predict(const struct subject *subject);
