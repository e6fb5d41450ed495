/* A run of bytes that grows. Start from all zeros. */
#pragma once

#include "base/digest.h"

#include <stddef.h>

struct bytes {
    char *data;
    size_t size, capacity;
};

void bytes_add(struct bytes *bytes, const void *data, size_t size);
struct digest bytes_digest(const struct bytes *bytes);
void bytes_release(struct bytes *bytes);
