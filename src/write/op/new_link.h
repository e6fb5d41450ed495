/* A symbolic link as the new file. It takes its name as any other does, by write/op/rename.c. */
#pragma once

#include "write/op/new_file.h"

/* Makes it under a temporary name, with its final owner, and fills the plan's identity. */
bool new_link_create(struct update *update, struct new_file **made);

/* What the link is to have, if it is born as `node`. */
struct attributes new_link_attributes(const struct target *target, const struct node *node);
/* Fails if the `lost` aspects include an owner that must be kept, and notes the rest. */
bool new_link_check_owner(struct update *update, unsigned lost);
