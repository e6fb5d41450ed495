/* Modes as users type them, with the meaning that GNU chmod(1) gives them. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/*
 * Applies an octal or symbolic mode to the permission bits of `base`, whose type decides what X
 * means. `mask` limits clauses that name nobody, such as "+x". Whether the text is valid does not
 * depend on `base` or `mask`, and `*mode` is set only if it is.
 *
 * This departs from chmod in two ways. A directory's setuid and setgid bits are bits like any
 * other, so "755" and "u=rwx,go=rx" are exact. And one operator may take both permissions and
 * classes to copy, and applies to each in turn: "g+uw" is "g+u+w".
 */
bool parse_mode(const char *text, mode_t base, mode_t mask, mode_t *mode);
/* Whether it needs the second departure, as "g=uo" and the slip "u=rwgo=" do. */
bool mode_departs_from_chmod(const char *text);
/* Reads a mode as ls -l prints it: "rw-r-----", or "-rwsr-xr-x+", whose ends are ignored. */
bool parse_ls_mode(const char *text, mode_t *mode);
