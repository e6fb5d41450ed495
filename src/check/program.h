/* What execve(2) finds at the start of a file. Whether it suits this processor is not asked. */
#pragma once

#include "base/memory.h"

#include <stdbool.h>

enum program_kind {
    PROGRAM_UNREADABLE,
    PROGRAM_NONE, /* the kernel has no way to start it */
    PROGRAM_SCRIPT,
    PROGRAM_ELF,
};

struct program {
    enum program_kind kind;
    char *interpreter;    /* or NULL: a static program has none */
    bool carriage_return; /* the #! line has one at its end, or in the interpreter's name */
    const char *flaw;     /* for PROGRAM_NONE, what follows the file's name in a sentence */
};

/* `fd` is open for reading, or negative. */
struct program program_read(int fd);
void program_release(struct program *program);
