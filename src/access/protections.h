/* The fs.protected_* settings, which restrict sticky directories. */
#pragma once

#include <stdbool.h>

struct protections {
    unsigned symlinks, regular, fifos;
    bool unknown; /* some could not be read */
};

/* A setting that cannot be read counts as 0, the kernel's default. */
struct protections protections_read(void);
/* Here it counts as 1, as on most systems, so that a wrong guess refuses a write. */
struct protections protections_for_writing(void);
