/* Groups that a user has been added to since their session or process started. */
#pragma once

#include "check/result.h"

/* The name of one such group, or of them all, with which a denied need would be met; or NULL. */
MUST_USE char *stale_groups_that_would_do(const struct subject *subject,
                                          const struct check_result *result);
