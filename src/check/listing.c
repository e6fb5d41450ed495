#include "check/listing.h"

#include "base/fd.h"
#include "base/signals.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    BUFFER_SIZE = 32 * 1024,
    SMALLEST_ENTRY = offsetof(struct dirent64, d_name) + sizeof "x",
};

static void split_buffer(struct listing *listing, size_t size)
{
    listing->batch = resize(listing->batch, size / SMALLEST_ENTRY, sizeof *listing->batch);
    for (size_t used = 0; used < size;) {
        const struct dirent64 *entry = (const void *)(listing->buffer + used);
        used += entry->d_reclen;
        if (!name_is_dots(entry->d_name))
            listing->batch[listing->count++] = (struct listed){.entry = entry};
    }
}

int listing_read(struct listing *listing)
{
    listing->count = listing->taken = 0;
    while (listing->fd >= 0 && listing->count == 0) {
        if (listing->buffer == NULL)
            listing->buffer = resize(NULL, BUFFER_SIZE, 1);
        const ssize_t size = RETRY(getdents64(listing->fd, listing->buffer, BUFFER_SIZE));
        if (size <= 0)
            return (int)size;
        split_buffer(listing, (size_t)size);
    }
    return 0;
}

const struct listed *listing_take(struct listing *listing)
{
    if (listing->taken == listing->count)
        return NULL;
    listing->position = listing->batch[listing->taken].entry->d_off;
    return &listing->batch[listing->taken++];
}

void listing_close(struct listing *listing)
{
    fd_release(&listing->fd);
    free(listing->buffer);
    free(listing->batch);
    *listing = (struct listing){.fd = -1, .position = listing->position};
}

bool name_is_dots(const char *name)
{
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
}

int listing_resume(struct listing *listing, int fd)
{
    listing->fd = fd;
    listing->resumed = true;
    if (fd >= 0 && lseek(fd, listing->position, SEEK_SET) < 0)
        fd_release(&listing->fd);
    return listing->fd < 0 ? -1 : 0;
}
