/*
 * The globs of --include and --exclude, which select among the entries of a tree. `**` as a whole
 * component stands for any number of components, or for none.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct pattern {
    char *glob;
    bool matches_path; /* below the top of the tree; otherwise it matches the name */
    bool only_directories;
};

/* Start from all zeros. */
struct patterns {
    struct pattern *items;
    size_t count;
};

/* An entry of a tree, as patterns see it. */
struct candidate {
    const char *name, *relative_path;
    bool is_directory;
};

void patterns_add(struct patterns *patterns, const char *glob);
bool pattern_matches(const struct pattern *pattern, struct candidate candidate);
bool patterns_match(const struct patterns *patterns, struct candidate candidate);
void patterns_release(struct patterns *patterns);
