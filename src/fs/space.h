/* Whether a file system is full, by its own count. Quotas are not looked at. */
#pragma once

#include "base/memory.h"

#include <stdbool.h>
#include <stdint.h>

struct free_space {
    bool blocks;          /* anybody may take some */
    bool reserved_blocks; /* root may take some */
    uint64_t inodes;
};

/* `fd` may be O_PATH. A file system that sets no limit has space. */
MUST_USE int free_space_of(int fd, struct free_space *space);
