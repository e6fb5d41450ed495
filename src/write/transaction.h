/*
 * One run, from its order to its results. However it ends, every target holds all of its old
 * content or every target all of its new, unless a result says needs_recovery or stream_failed; and
 * nothing else of ours is left but what recovery still needs. The caller has called
 * signals_catch().
 */
#pragma once

#include "write/request.h"
#include "write/result.h"

/* `results` starts as all zeros. */
void transaction_run(const struct write_order *order, const struct observer *observer,
                     struct write_results *results);
