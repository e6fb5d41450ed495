/* --parents: directories made for a write, and removed again unless it creates its file. */
#pragma once

#include "write/target.h"

struct made_directory {
    int parent;
    char name[NAME_MAX + 1];
    struct node node, parent_node;
};

struct parents {
    struct made_directory *made;
    size_t count;
    const struct write_result *result;
};

/* Makes what is missing, durably, and examines the target again. */
bool parents_make(struct job *job, struct target *target, struct parents *parents);
/* Whether `directory` is `ancestor`, or lies below it by directories that were all made here. */
bool parents_descend(const struct parents *parents, const struct node *ancestor,
                     const struct node *directory);
void parents_release(struct parents *parents);
