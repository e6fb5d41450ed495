/* Getting things onto the disk. */
#pragma once

#include "base/memory.h"

MUST_USE int sync_file(int fd);
/*
 * For a file that was read back without a sync: fails if some of it could not be written out, since
 * those pages may then have read as zeros. It starts no I/O.
 */
MUST_USE int sync_check_intact(int fd);
/*
 * Syncs the entries of a directory, given by any descriptor. One that may not be read cannot be
 * opened for that, so its whole file system is synced through `neighbour`, an open file on it.
 * EINVAL means that the file system has no such operation.
 */
MUST_USE int sync_directory(int directory, int neighbour);
