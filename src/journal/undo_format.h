/*
 * The undo copy's bytes: writing them, checking them, and judging a file against them.
 * docs/undo-format.md is the specification. Only version 3 is written. Versions 1 and 2 are
 * read into the same header, and must stay readable for good.
 */
#pragma once

#include "fs/copy.h"
#include "journal/undo_header.h"

enum undo_validity {
    UNDO_VALID,
    UNDO_NOT_A_COPY,
    UNDO_NEWER_VERSION,
    UNDO_CUT_SHORT,
    UNDO_DAMAGED,
};

enum undo_verdict {
    FILE_IS_OLD,
    FILE_IS_NEW,
    FILE_IS_MIXED,
    FILE_IS_EDITED,
};

/*
 * Fills an empty file from the target and the staged input, and completes `header`, which
 * stays `partial` only if that is worth it. `name` leads from the copy's directory to the target.
 * ENODATA means that the target of an append has been truncated meanwhile.
 */
MUST_USE int undo_write(int copy, struct undo_header *header, const char *name, int target,
                        int input, bool write_back);

/*
 * Both return an undo_validity, or -1. A copy may be used only once both have found it valid.
 * `*name` is the caller's to free, and stays NULL before version 3.
 */
MUST_USE int undo_read_header(int copy, struct undo_header *header, char **name);
MUST_USE int undo_check_body(int copy, const struct undo_header *header);

/* Returns an undo_verdict, or -1. */
MUST_USE int undo_judge(int copy, const struct undo_header *header, int target);
/* Whether the blocks that a copy leaves out are still as they were. */
MUST_USE int undo_can_restore(int copy, const struct undo_header *header, int target);
/*
 * Moves `change`, which starts as all zeros, to the next stretch before `end` that an overwrite
 * changes. Returns whether there is one.
 */
MUST_USE int undo_next_change(int copy, const struct undo_header *header, off_t end,
                              struct extent *change);
/* Where the old content of an UNDO_OVERWRITE starts. It runs to the end of the copy. */
off_t undo_content_offset(const struct undo_header *header);
