/*
 * Saving a version of a file that recovery would otherwise destroy, as
 * .NAME.safewrite-KIND-RANDOM~. A saved file is the user's: no run reads or removes it.
 */
#pragma once

#include "fs/copy.h"
#include "journal/places.h"

bool name_is_saved(const char *name);

struct saving {
    struct directory *directory;
    const char *name; /* of the file that it is a version of */
    const char *kind; /* "old", "edited", "backup" or "undo" */
};

/*
 * Both return its path once it is on disk, or NULL with errno set. The first links the entry `from`
 * of `from_directory`, or renames it where there are no links.
 */
MUST_USE char *save_entry(struct journal *journal, struct saving saving, int from_directory,
                          const char *from);
/* The second copies the bytes `range` of `from` to a file that only `owner` can read. */
MUST_USE char *save_content(struct journal *journal, struct saving saving, int from,
                            struct extent range, uid_t owner, mode_t tolerated);
