/*
 * Pairs the markers of all the blocks in a file, whatever their names and their form: an END line
 * closes the BEGIN line that is the same but for that word. A BEGIN without one is no block.
 */
#pragma once

#include "write/content/sections.h"

#include <sys/types.h>

/* Where --section adds. */
struct section_end {
    off_t offset;
    const char *doubt; /* why it cannot, as what is wrong with a line; or NULL */
    size_t doubt_number;
};

struct open_block {
    char *end_marker;
    off_t start;
    struct section_end outside; /* where to add instead, if the section ends in this block */
};

/* Start from all zeros. If there are too many, the oldest is forgotten. */
struct open_blocks {
    struct open_block items[16];
    size_t count;
};

/* `line` is trimmed. If it is a BEGIN line, `block` is opened, and gets its `end_marker`. */
void open_blocks_try_begin(struct open_blocks *blocks, struct span line, struct open_block block);
/* If it is the END line of one, closes that and those within it. `closed` has no `end_marker`. */
bool open_blocks_try_end(struct open_blocks *blocks, struct span line, struct open_block *closed);
void open_blocks_release(struct open_blocks *blocks);
