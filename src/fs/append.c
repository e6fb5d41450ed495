#include "fs/append.h"

#include "base/fd.h"
#include "base/signals.h"
#include "fs/copy.h"
#include "fs/node.h"

#include <fcntl.h>
#include <unistd.h>

static bool is_hole(int fd, off_t offset, off_t length)
{
    const off_t data = lseek(fd, offset, SEEK_DATA);
    return data < 0 ? errno == ENXIO : data >= offset + length;
}

/* Whether nobody else has moved the end, so that the bytes before it are the ones just written. */
static bool still_ends_at(int fd, off_t end)
{
    struct mount mount;
    struct node node;
    return mount_of(fd, &mount) == 0 && mount.kind == MOUNT_LOCAL && node_of(fd, &node) == 0 &&
           node.size == end;
}

/*
 * A hole is written as zeros and punched afterwards. Skipping it would take ftruncate(), which
 * could cut off what another process has just appended.
 */
int append_file(int from, off_t size, int to, struct appendix *added)
{
    AUTO_FREE char *buffer = resize(NULL, buffer_share(size), 1);
    struct appendix hole = {0};
    while (added->length < size) {
        const size_t wanted = buffer_share(size - added->length);
        if (fd_read_exactly(from, buffer, wanted, added->length) < 0)
            return -1;
        const ssize_t count = RETRY(write(to, buffer, wanted));
        if (count == 0)
            errno = EIO;
        if (count <= 0)
            return -1;

        const off_t start = lseek(to, 0, SEEK_CUR) - count;
        if (start >= 0 && added->length == 0)
            added->start = start;
        if (start >= 0 && all_zero(buffer, (size_t)count) && is_hole(from, added->length, count) &&
            still_ends_at(to, start + count)) {
            /* Neighbours are punched as one, or the block that they share would stay. */
            if (hole.start + hole.length != start)
                hole = (struct appendix){start, 0};
            hole.length += count;
            (void)RETRY(
                fallocate(to, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, hole.start, hole.length));
        }
        added->length += count;
    }
    return 0;
}
