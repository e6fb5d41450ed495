/*
 * One write, from request to result. However it ends, the target holds all of the old content or
 * all of the new, unless the result says needs_recovery or stream_failed, and nothing else of ours
 * is left but an undo copy that is still needed. The caller has called signals_catch().
 */
#pragma once

#include "write/request.h"
#include "write/result.h"

/* `result` starts as all zeros. */
void transaction_run(const struct write_request *request, const struct observer *observer,
                     struct write_result *result);
