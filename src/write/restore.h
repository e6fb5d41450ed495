/*
 * Putting a file back as its undo copy says it was, for a rollback and for recovery alike.
 * Interrupted at any point, it leaves a file that the same copy still explains.
 */
#pragma once

#include "write/target.h"
#include "write/undo_format.h"

/* Opens the target, whatever the interrupted write did to its owner and mode. */
MUST_USE int restore_open(struct target *target);
/* Makes `fd`, open for writing, hold the old content. */
MUST_USE int restore_content(int copy, const struct undo_header *header,
                             const struct target *target, int fd);
/*
 * Gives the file `goal`, which is the header's old or new attributes, unless somebody has changed
 * them to something that the write could not have left. A refusal is not an error.
 */
MUST_USE int restore_attributes(int fd, const struct undo_header *header, struct attributes goal);

/* The mode of a file while it is written: nobody else has more than before, or than after. */
mode_t mode_while_writing(const struct undo_header *header);
