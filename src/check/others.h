/*
 * --deny with --all-but: whether anybody can do it, except root and those who are exempt.
 *
 * "Anybody" is each account of the user database, each uid that an owner or ACL on the way names,
 * and a stranger who stands for all whom nothing there names.
 */
#pragma once

#include "check/result.h"

/* As judge_need(). The worst answer for any of them stands. */
void judge_others(const struct subject *subject, struct check_result *result);
/* "alice", ":staff" or "others". */
MUST_USE char *opening_who(const struct accounts *accounts, const struct opening *opening);
