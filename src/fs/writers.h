/* Who else has a file open for writing, and would go on writing to the old one after a rename. */
#pragma once

#include "fs/node.h"

/* A later value restricts more what can safely be done to the file. */
enum writing {
    WRITING_NONE, /* or the kernel cannot be asked */
    WRITING_APPENDS,
    WRITING_ANYWHERE, /* or the writer cannot be seen */
};

struct writer {
    enum writing how;
    pid_t pid; /* 0 if it cannot be seen */
};

/*
 * `fd` is open on `file`, for reading only. Other runs of this program do not count, and neither do
 * the descriptors of our ancestors, unless they append.
 */
struct writer writer_of(int fd, const struct node *file);
