/* Whether the caller may write the target, and if not, who says so. */
#pragma once

#include "write/target.h"

enum operation {
    OPERATION_REACH,
    OPERATION_READ,
    OPERATION_WRITE,
    OPERATION_ENTRY, /* make the name, or replace it */
};

/* Fails with permission_denied for the refusal in errno, naming the component and rule at fault. */
bool fail_denied(struct target *target, const char *path, enum operation operation);

/*
 * Fails unless the caller may do what `>` would, or --force excuses it. The file is not opened to
 * find out, since that would wake those who watch it.
 */
bool permission_check(struct target *target);
/* These two refuse what the fs.protected_* settings would, which our own way of opening escapes. */
bool permission_check_stream(struct target *target);
bool permission_check_links(struct target *target, const struct walk *walk);
/* Fails if only --force got the write this far, since that excuses no write in place. */
bool permission_check_in_place(struct target *target);
/* Whether the caller could make an entry in the walk's directory. */
bool permission_to_add_name(const struct target *target, const struct walk *walk);
/* Fails, naming the purpose, unless the old content can be read. */
bool permission_check_readable(struct target *target, const char *purpose);
