/*
 * Putting a file back as its undo copy says it was, for a rollback and for recovery alike.
 * Interrupted at any point, it leaves a file that the same copy still explains.
 */
#pragma once

#include "journal/undo_store.h"

/* Opens the target for writing, whatever the write did to its owner and mode. */
MUST_USE int restore_open(struct location *at);
/*
 * Undoes the write's change of owner, and narrows the mode. This comes first, so that the old
 * content does not return to readers who were meant only for the new.
 */
MUST_USE int restore_access(int fd, const struct undo_header *header);
/* Marks a file, open as `reader` and for writing as `fd`, and makes it hold the old content. */
MUST_USE int restore_content(const struct syncer *syncer, const struct undo_copy *copy, int reader,
                             int fd);
/*
 * Gives the file `goal`, unless somebody has set attributes that the write could not have left.
 * Returns whether it has them now. Where the owner is refused, the mode stays as it is.
 */
MUST_USE int restore_attributes(int fd, const struct undo_header *header, struct attributes goal);

/* The mode of a file while it is written: nobody else has more than before, or than after. */
mode_t mode_while_writing(const struct undo_header *header);
/* What restore_access() aims at. */
struct attributes attributes_while_restoring(const struct undo_header *header);
/* Whether the interrupted write explains the attributes `now`. */
bool write_could_leave(const struct undo_header *header, struct attributes now);
