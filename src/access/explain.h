/* Blockers in words, the same for a failed write and for checkperm. */
#pragma once

#include "access/rules.h"

/* As ls -l shows it: "drwx------ root:root", with a + after the mode if it has an ACL. */
MUST_USE char *explain_object(const struct object *object);
/* "cannot enter /srv/app: it is drwx------ root:root". */
MUST_USE char *explain_blocker(const struct blocker *blocker);
