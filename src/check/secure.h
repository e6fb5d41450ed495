/* --secure: nobody but root, the user and the asserted owner can change the path or redirect it. */
#pragma once

#include "check/result.h"

/* Each weak point becomes a blocker that lacks nothing, whose rule says who can get in. */
void judge_secure(const struct subject *subject, struct check_result *result);
/* The users who may be able to change it, root first. */
struct owners secure_trusted(const struct check_request *request);
