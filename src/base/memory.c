#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

void free_pointee(void *address_of_pointer)
{
    free(*(void **)address_of_pointer);
}

void *resize(void *old, size_t count, size_t size)
{
    void *memory = reallocarray(old, count > 0 ? count : 1, size);
    if (memory == NULL)
        abort();
    return memory;
}

void *copy_bytes(const void *bytes, size_t size)
{
    return memcpy(resize(NULL, size, 1), bytes, size);
}

char *copy_string(const char *string)
{
    return copy_bytes(string, strlen(string) + 1);
}
