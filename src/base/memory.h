/*
 * Allocation that never returns NULL, and scope-bound clean-up.
 *
 * Running out of memory ends the process at once, with a message and without any clean-up. On Linux
 * it usually arrives as SIGKILL anyway, and every write is built to survive that, so a second way
 * out would add paths without adding safety.
 */
#pragma once

#include <stddef.h>

#define AUTO(release) __attribute__((cleanup(release)))
#define AUTO_FREE AUTO(free_pointee)
#define MUST_USE __attribute__((warn_unused_result))
#define UNUSED __attribute__((unused))
#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Moves a pointer out of a variable, so that the variable's clean-up leaves it alone. */
#define TAKE(pointer)                          \
    ({                                         \
        __typeof__(pointer) taken = (pointer); \
        (pointer) = NULL;                      \
        taken;                                 \
    })

/* The exit status for running out of memory from now on. At first it is 1. */
void memory_set_exit_status(int status);
_Noreturn void memory_exhausted(void);

void free_pointee(void *address_of_pointer);

/* As reallocarray(3); `old` may be NULL. */
MUST_USE __attribute__((returns_nonnull)) void *resize(void *old, size_t count, size_t size);
/* Makes room for one more in an array that holds `count`, and has only ever grown by this. */
MUST_USE __attribute__((returns_nonnull)) void *grow(void *array, size_t count, size_t size);
MUST_USE __attribute__((returns_nonnull)) void *copy_bytes(const void *bytes, size_t size);
MUST_USE __attribute__((returns_nonnull)) char *copy_string(const char *string);
