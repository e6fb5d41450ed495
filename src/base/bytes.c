#include "base/bytes.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

void bytes_add(struct bytes *bytes, const void *data, size_t size)
{
    if (size == 0)
        return;
    if (bytes->data == NULL || bytes->size + size > bytes->capacity) {
        bytes->capacity = MAX(bytes->size + size, 2 * bytes->capacity);
        bytes->data = resize(bytes->data, bytes->capacity, 1);
    }
    memcpy(bytes->data + bytes->size, data, size);
    bytes->size += size;
}

struct digest bytes_digest(const struct bytes *bytes)
{
    struct sha256_ctx hash;
    sha256_init(&hash);
    sha256_update(&hash, bytes->size, (const uint8_t *)bytes->data);
    return digest_of(&hash);
}

void bytes_release(struct bytes *bytes)
{
    free(bytes->data);
    *bytes = (struct bytes){0};
}
