/*
 * Adding a file's content to the end of another through O_APPEND, so that nothing is lost of what
 * other programs add meanwhile. Holes stay holes where the file system can punch them.
 */
#pragma once

#include "base/memory.h"

#include <sys/types.h>

/* What an append has added so far, also after a failure. */
struct appendix {
    off_t start; /* where its first byte went */
    off_t length;
};

/* `to` is open with O_APPEND. Start from a zero length, and the size that `to` should have. */
MUST_USE int append_file(int from, off_t size, int to, struct appendix *added);
