/*
 * The last name in the source of every mount of every namespace. Since Linux 6.12 the kernel tells
 * this to root, at a cost that does not grow with the number of processes.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct mounted_names {
    char **names;
    size_t count;
    bool
        is_complete; /* the kernel has shown every mount, so a name that is absent is not mounted */
};

struct mounted_names mounted_names_list(void);
/* False only if no mount has a source of this name. */
bool mounted_names_may_include(const struct mounted_names *list, const char *name);
void mounted_names_release(struct mounted_names *list);
