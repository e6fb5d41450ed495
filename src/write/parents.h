/* Directories made for a write, and removed again unless a file is created in them. */
#pragma once

#include "write/target.h"

struct made_directory {
    struct directory *parent, *directory; /* the second is NULL if it could not be opened */
    char *name;
    mode_t withheld; /* rights of the owner's that it has only until the write stands */
};

/* Start from all zeros. */
struct parents {
    struct made_directory *made;
    size_t count;
};

/* Makes what is missing, if the request allows, and examines the target again. */
bool parents_make(struct parents *parents, struct target *target);
/* Removes those that are empty, if `any_unused`, and gives the others their final modes. */
void parents_release(struct parents *parents, struct syncer *syncer, bool any_unused);
