/* Blockers in words, the same for a failed write and for checkperm. */
#pragma once

#include "access/rules.h"

/* As ls -l shows it: "drwx------ root:root", with a + after the mode if it has an ACL. */
MUST_USE char *explain_object(const struct object *object);
/* "rx" for R_OK | X_OK. */
const char *explain_rights(unsigned rights);
/* What the blocker prevents: "enter", "write in" and so on. */
const char *explain_action(const struct blocker *blocker);
/* Where the mount is whose option is in the way; NULL for another rule, or if that is unknown. */
const char *explain_mount_point(const struct blocker *blocker);
/* "the ACL of /srv/app cannot be read". The verdict must have a doubt. */
MUST_USE char *explain_doubt(const struct verdict *verdict);
/* "cannot enter /srv/app: it is drwx------ root:root". */
MUST_USE char *explain_blocker(const struct blocker *blocker);
