/* Modes as ls -l prints them. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Reads "rw-r-----" or "-rwsr-xr-x+". The letter for the type, and a mark after it all, mean
 * nothing. */
bool parse_ls_mode(const char *text, mode_t *mode);
