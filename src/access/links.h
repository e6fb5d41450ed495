/*
 * Which symbolic links a write may follow. A link's owner chooses where the data goes, so a link is
 * followed only if its owner is trusted or could have written there anyway.
 */
#pragma once

#include "access/rules.h"

/* Whether links_find_unsafe() needs a walk that has read the ACLs. */
bool links_need_acls(const struct user *writer, const struct walk *walk);
/*
 * The first link of the walk that `writer` must not follow, with the reason, or NULL. If
 * `replaces_entry`, what the walk found is to be thrown away, so its own mode allows nothing.
 */
const struct object *links_find_unsafe(const struct user *writer, const struct walk *walk,
                                       bool replaces_entry, const char **reason);
