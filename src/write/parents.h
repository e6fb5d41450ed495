/* Directories made for a write, and removed again unless a file is created in them. */
#pragma once

#include "write/target.h"

struct made_directory {
    struct directory *parent, *directory; /* the second is NULL if it could not be opened */
    char *name;
};

/* Start from all zeros. */
struct parents {
    struct made_directory *made;
    size_t count;
};

/* Makes what is missing, if the request allows, and examines the target again. */
bool parents_make(struct parents *parents, struct target *target);
/* Makes the first name that is missing on the target's path, unless somebody else just has. */
bool parents_make_next(struct parents *parents, struct target *target, mode_t mode);
/* Removes those that are empty, if `any_unused`. */
void parents_release(struct parents *parents, bool any_unused);
