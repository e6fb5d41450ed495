/*
 * Translates an extended regular expression for PCRE2, which reads many of the same characters in
 * another way. What the two, or a user's habit, would read differently is refused, never guessed.
 *
 * The result is for PCRE2_MULTILINE with LF as the newline. It matches bytes, and never an LF, so a
 * search of many lines at once finds only what lies within one. Its `$` also matches before CRLF.
 * It has callouts, so placed that the work between two of them is a few scans of the text at most.
 */
#pragma once

#include "base/memory.h"

/* NULL if the pattern is refused. `why` then says what to write instead, and is not to be freed. */
MUST_USE char *ere_translate(const char *pattern, const char **why);
