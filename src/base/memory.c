#include "base/memory.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static _Atomic int exit_status = EXIT_FAILURE;

void memory_set_exit_status(int status)
{
    exit_status = status;
}

void memory_exhausted(void)
{
    static const char message[] = "safewrite: out of memory\n";
    static atomic_flag is_ending = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&is_ending)) /* another thread is about to end the process */
        pause();
    const ssize_t written = write(STDERR_FILENO, message, sizeof message - 1);
    (void)written; /* there is nowhere else to say it */
    _exit(exit_status);
}

void free_pointee(void *address_of_pointer)
{
    free(*(void **)address_of_pointer);
}

void *resize(void *old, size_t count, size_t size)
{
    void *memory = reallocarray(old, count > 0 ? count : 1, size);
    if (memory == NULL)
        memory_exhausted();
    return memory;
}

void *grow(void *array, size_t count, size_t size)
{
    const bool full = (count & (count - 1)) == 0;
    return full || array == NULL ? resize(array, 2 * count + 1, size) : array;
}

void *copy_bytes(const void *bytes, size_t size)
{
    return memcpy(resize(NULL, size, 1), bytes, size);
}

char *copy_string(const char *string)
{
    return copy_bytes(string, strlen(string) + 1);
}
