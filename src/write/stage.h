/*
 * The input, whole and checked, in a private file. Nothing is done to the target before this
 * exists, which is why a pipeline may read the file that it writes.
 */
#pragma once

#include "fs/tempfile.h"
#include "write/target.h"

struct stage {
    struct tempfile file;
    off_t size;
    bool complete;
    bool promotable;       /* it lies beside the target, untouched, and could become the new file */
    struct node directory; /* where, if so */
};

#define STAGE_INIT ((struct stage){.file = TEMPFILE_INIT})

/* Reads stdin, or runs the command, and applies the conditions on the input. */
bool stage_input(struct job *job, const struct target *target, struct stage *stage);
/* Writes all that the target is to hold into an empty file: under --append, the old content too. */
MUST_USE int stage_copy_whole(const struct job *job, const struct target *target,
                              const struct stage *stage, int to, bool write_back);
void stage_release(struct stage *stage);
