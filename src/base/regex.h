/*
 * The patterns of --line, --before and --after; ere.h says what they mean. No pattern can hang the
 * program or exhaust its stack: a search fails once it has cost too much, or a stop signal has
 * come.
 */
#pragma once

#include "base/error.h"

/* `option` names it in messages, and must outlive it. NULL, with a usage error, for a bad one. */
MUST_USE struct regex *regex_compile(const char *option, const char *pattern, struct error *error);
/* Accepts NULL. */
void regex_free(struct regex *regex);

/*
 * Tests the lines of one file, in order. It searches ahead through a whole run of lines, which
 * costs far less than a search of each. A NULL regex or matcher matches nothing.
 */
MUST_USE struct line_matcher *line_matcher_new(const struct regex *regex);
void line_matcher_start_run(struct line_matcher *matcher, const char *text, size_t size);
void line_matcher_free(struct line_matcher *matcher);

/* `line` lies in the run, and `length` is without its end. Returns 1 or 0, or -1 with an error. */
MUST_USE int line_matcher_test(struct line_matcher *matcher, const char *line, size_t length,
                               struct error *error);
/* The same for a line that is out of order. The matcher must not be NULL. */
MUST_USE int line_matcher_test_alone(struct line_matcher *matcher, const char *text, size_t size,
                                     struct error *error);
