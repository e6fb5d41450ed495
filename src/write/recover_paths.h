/*
 * --recover: each path by itself, and under a directory whatever has working files. Every undo
 * copy, marker and record that it meets is resolved or reported. A clean directory costs one
 * listing.
 */
#pragma once

#include "write/set.h"

/* `named` has an update for each path, which has not been examined. */
void recover_paths(const struct set *named, struct write_results *results);
/*
 * For a write that holds no member's lock: recovers, or waits for, the write of which the name at
 * `path` is a member, whatever that name holds. `asker` gets the warnings, and `error` a failure.
 */
bool recover_name_first(const struct set *set, struct target *asker, const char *path,
                        struct error *error);

/*
 * A run that died before it had a record has left nothing that leads from one member to the next.
 * So this removes, without waiting or a word, the litter in each directory where some was found.
 */
void recover_neighbours(const struct write_order *order, struct context *context);
