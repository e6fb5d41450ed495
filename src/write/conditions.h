/* What the request demands of the target, and the cases in which there is nothing to write. */
#pragma once

#include "write/stage.h"

/*
 * Tests the target's existence and, if `content_too`, --if-match. If the write is not needed
 * (--if-missing), it is finished as unchanged.
 */
bool conditions_check(struct job *job, struct target *target, bool content_too);
/* With the input staged: finishes the write as unchanged if it would change nothing. */
bool conditions_check_change(struct job *job, const struct target *target,
                             const struct stage *stage);
/* Notes the digest that the target is going to have, if the request deals in digests. */
bool conditions_digest_result(struct job *job, const struct target *target,
                              const struct stage *stage);

/* Reports the target as rightly left alone, having made sure that it is on disk. */
bool finish_unchanged(struct job *job, const struct target *target);
