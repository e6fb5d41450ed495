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

void listing_release(struct listing *listing)
{
    fd_release(&listing->fd);
    free(listing->buffer);
    free(listing->batch);
    free(listing->next_name);
    *listing = (struct listing){.fd = -1};
}

void listing_suspend(struct listing *listing)
{
    if (listing->fd < 0)
        return;
    struct listing suspended = {.fd = -1, .position = listing->position};
    if (listing->taken == listing->count && listing_read(listing) < 0)
        suspended.next_name = copy_string(""); /* never found, so all is listed again */
    else if (listing->taken < listing->count)
        suspended.next_name = copy_string(listing->batch[listing->taken].entry->d_name);
    listing_release(listing);
    *listing = suspended;
}

/* Looks for an entry from `start` on. If it is there, `position` is left just before it. */
static int find_entry(struct listing *listing, const char *name, off_t start)
{
    listing->position = start;
    if (lseek(listing->fd, start, SEEK_SET) < 0)
        return -1;
    do {
        if (listing_read(listing) < 0)
            return -1;
        for (; listing->taken < listing->count; listing_take(listing))
            if (strcmp(listing->batch[listing->taken].entry->d_name, name) == 0)
                return true;
    } while (listing->count > 0);
    return false;
}

/* On overlayfs and FUSE a position is a mere count, which shifts when earlier entries go. */
static int find_place(struct listing *listing)
{
    const char *name = listing->next_name;
    int found = name != NULL ? find_entry(listing, name, listing->position) : true;
    if (found == false)
        found = find_entry(listing, name, 0);
    if (found == false)
        listing->position = 0;
    listing->count = listing->taken = 0;
    return found < 0 || lseek(listing->fd, listing->position, SEEK_SET) < 0 ? -1 : 0;
}

int listing_resume(struct listing *listing, int fd)
{
    listing->fd = fd;
    listing->resumed = true;
    if (fd >= 0 && find_place(listing) < 0)
        fd_release(&listing->fd);
    return listing->fd < 0 ? -1 : 0;
}

bool name_is_dots(const char *name)
{
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
}
