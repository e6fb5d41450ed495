/* The fs.protected_* settings, which restrict sticky directories. */
#pragma once

struct protections {
    unsigned symlinks, regular, fifos;
};

/* A setting that cannot be read counts as 0, the kernel's default. */
struct protections protections_read(void);
