/* What a path must be, as the caller sees it: its type, owner and mode. */
#pragma once

#include "check/result.h"

/* Answers `result->question`, setting all but the status and what only a shown result has. */
void judge_assertion(const struct subject *subject, struct check_result *result);
/* Answers for a path that the caller could not examine or list, for the reason `errnum`. */
void judge_unseen(const struct subject *subject, int errnum, struct check_result *result);
/* The mode that a question about modes names for this object. */
mode_t asserted_mode(const struct question *question, const struct node *node);
/* Whether it is that of a directory which anyone can write, and which is not sticky. */
bool mode_wants_sticky(mode_t mode);
