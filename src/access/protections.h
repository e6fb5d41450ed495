/* The fs.protected_* settings, which restrict sticky directories. */
#pragma once

#include <stdbool.h>

struct protections {
    unsigned symlinks, regular, fifos;
    bool unknown; /* some could not be read */
};

/* A setting that cannot be read counts as 0, the kernel's default. */
struct protections protections_read(void);
/* Here it counts as 1, as on most systems: a wrong guess must not hand data to a stranger. */
struct protections protections_for_writing(void);
