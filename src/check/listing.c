#include "check/listing.h"

#include "base/fd.h"
#include "base/signals.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    BUFFER_SIZE = 32 * 1024
};

int listing_next(struct listing *listing, const struct dirent64 **entry)
{
    while (listing->fd >= 0) {
        if (listing->used == listing->filled) {
            if (listing->buffer == NULL)
                listing->buffer = resize(NULL, BUFFER_SIZE, 1);
            const ssize_t size = RETRY(getdents64(listing->fd, listing->buffer, BUFFER_SIZE));
            if (size <= 0)
                return (int)size;
            listing->used = 0;
            listing->filled = (size_t)size;
        }
        const struct dirent64 *next = (const void *)(listing->buffer + listing->used);
        listing->used += next->d_reclen;
        listing->position = next->d_off;
        if (strcmp(next->d_name, ".") != 0 && strcmp(next->d_name, "..") != 0) {
            *entry = next;
            break;
        }
    }
    return 0;
}

void listing_close(struct listing *listing)
{
    fd_release(&listing->fd);
    free(listing->buffer);
    *listing = (struct listing){.fd = -1, .position = listing->position};
}

int listing_resume(struct listing *listing, int fd)
{
    listing->fd = fd;
    if (fd >= 0 && lseek(fd, listing->position, SEEK_SET) < 0)
        fd_release(&listing->fd);
    return listing->fd < 0 ? -1 : 0;
}
