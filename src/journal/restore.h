/*
 * Putting a file back as its undo copy says it was, for a rollback and for recovery alike.
 * Interrupted at any point, it leaves a file that the same copy still explains.
 */
#pragma once

#include "fs/location.h"
#include "journal/undo_format.h"

/* Opens the target for writing, whatever the write did to its owner and mode. */
MUST_USE int restore_open(struct location *at);
/*
 * Makes a file, open as `reader` and for writing as `fd`, hold the old content. The old owner and
 * the narrow mode come first, so that it does not return to readers who were meant only for the
 * new.
 */
MUST_USE int restore_content(int copy, const struct undo_header *header, int reader, int fd);
/*
 * Gives the file `goal`, unless somebody has set attributes that the write could not have left.
 * Returns whether it has them now. Where the owner is refused, the mode stays as it is.
 */
MUST_USE int restore_attributes(int fd, const struct undo_header *header, struct attributes goal);

/* The mode of a file while it is written: nobody else has more than before, or than after. */
mode_t mode_while_writing(const struct undo_header *header);
