/* What a write has to say about a target on the way. */
#pragma once

#include "write/target.h"

/* A decision, for --verbose. */
PRINTF_LIKE(2, 3) void note(const struct target *target, const char *format, ...);
/* For a person who is watching; it is no part of the result. */
PRINTF_LIKE(2, 3) void notify(const struct target *target, const char *format, ...);
PRINTF_LIKE(3, 4)
void add_warning(struct target *target, enum warning_code code, const char *format, ...);
/* A warning that is printed even under -q. */
void announce_change(struct target *target, enum warning_code code, const char *message);
/* Says so if the input `fd`, which is about to be read, is a terminal. `path` may be NULL. */
void announce_terminal(const struct observer *observer, const char *path, int fd);
bool has_warning(const struct target *target, enum warning_code code);
/* Warns if the target, or else the file `other`, lacks the attributes that it should have. */
void warn_of_attributes(struct target *target, const char *other, struct attributes wanted,
                        struct attributes actual);
