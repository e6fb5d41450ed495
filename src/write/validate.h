/*
 * --validate. The script gets a copy of its own, so nothing that it does can change what is
 * written. The copy has the identity that the target is to have. If that would let in somebody whom
 * the target keeps out, it lies in a directory that only the caller can enter.
 */
#pragma once

#include "write/update.h"

/* Starts the script, if there is one. */
bool validate_start(struct update *update);
