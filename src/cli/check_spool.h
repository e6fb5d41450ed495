/* Output that is held back: in a file without a name or, where none can be made, in memory. */
#pragma once

#include "access/viewpoint.h"

#include <stdio.h>

/* NULL on failure. */
MUST_USE FILE *spool_open(struct error *error);
/* Copies all that has been written to it. Write errors stick to `to`. */
MUST_USE int spool_copy(FILE *spool, FILE *to);
/* Writes it to `path` as `safewrite PATH` would. This takes over stdin, and catches signals. */
bool spool_save(FILE *spool, const char *path, struct viewpoint *host, struct error *error);
