/* Reading what was examined. Nothing is opened by name, so no FIFO or device can be swapped in. */
#pragma once

#include "base/memory.h"

/* Each takes an O_PATH descriptor, and spares the access time where the caller may. */
MUST_USE int peek_directory(int fd);
/* For regular files only. It takes /proc. */
MUST_USE int peek_file(int fd);
