/*
 * Refusing input whose producer has failed, as a shell would under `pipefail`.
 *
 *     producers_watch, producers_await_input, read to the end, producers_check, producers_free
 *
 * A producer that exits 0, or that a later one cuts short, never fails the check and is never held
 * up. One that cannot be seen does not fail it either. Every function accepts NULL.
 */
#pragma once

#include "base/error.h"

/*
 * Call it early: a producer that has ended cannot be found. NULL unless it is a pipe or a
 * socket.
 */
MUST_USE struct producers *producers_watch(int input);
/* If the producer may not have had the pipe yet, waits for the first bytes and looks again. */
void producers_await_input(struct producers *producers);
/* Waits for a second at most, and never for the caller. `*seen` says if every status was known. */
bool producers_check(struct producers *producers, struct error *error, bool *seen);
void producers_free(struct producers **producers);
