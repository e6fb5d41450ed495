#include "fs/copy.h"

#include "base/fd.h"
#include "base/signals.h"
#include "fs/node.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    WRITE_BACK_INTERVAL = 8 * 1024 * 1024,
    DROP_DISTANCE = 2 * WRITE_BACK_INTERVAL
};

size_t buffer_share(off_t remaining)
{
    return (size_t)MIN(remaining, COPY_BUFFER_SIZE);
}

bool all_zero(const char *bytes, size_t size)
{
    return size == 0 || (bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0);
}

void start_write_back(int fd, off_t before, off_t after)
{
    const off_t start = before - before % WRITE_BACK_INTERVAL;
    const off_t end = after - after % WRITE_BACK_INTERVAL;
    /* Only a hint: an error in the write-back stays for fsync() to report. */
    if (end > start)
        (void)sync_file_range(fd, start, end - start, SYNC_FILE_RANGE_WRITE);
}

/*
 * POSIX_FADV_DONTNEED passes over the pages that are not on disk yet, so each call starts from
 * `first` again. What has been dropped before costs it nothing.
 */
void drop_behind(int fd, off_t first, off_t before, off_t after)
{
    const off_t end = after - after % WRITE_BACK_INTERVAL - DROP_DISTANCE;
    if (before / WRITE_BACK_INTERVAL != after / WRITE_BACK_INTERVAL && end > first)
        (void)posix_fadvise(fd, first, end - first, POSIX_FADV_DONTNEED); /* only a hint */
}

void start_final_write_back(int fd, off_t size)
{
    (void)sync_file_range(fd, size - size % WRITE_BACK_INTERVAL, 0, SYNC_FILE_RANGE_WRITE);
}

int copy_by_reflink(const struct copy *copy)
{
    const struct file_clone_range range = {
        .src_fd = copy->from,
        .src_offset = (__u64)copy->from_offset,
        .src_length = (__u64)copy->length,
        .dest_offset = (__u64)copy->to_offset,
    };
    return RETRY(ioctl(copy->to, FICLONERANGE, &range));
}

/* The first stretch of data from `position` on, counted from the start of the copy.
 * Where holes cannot be found, all is data. */
static struct extent next_data(const struct copy *copy, off_t position)
{
    const struct extent everything = {position, copy->length};
    if (copy->length <= COPY_BUFFER_SIZE)
        return everything;

    off_t start = lseek(copy->from, copy->from_offset + position, SEEK_DATA);
    off_t end = copy->from_offset + copy->length;
    if (start >= 0)
        end = lseek(copy->from, start, SEEK_HOLE);
    else if (errno == ENXIO)
        start = lseek(copy->from, 0, SEEK_END);
    if (start < copy->from_offset + position || end <= copy->from_offset + position)
        return everything;
    return (struct extent){MIN(start - copy->from_offset, copy->length),
                           MIN(end - copy->from_offset, copy->length)};
}

int copy_reserve(const struct copy *copy)
{
    for (struct extent data = {0}; data.end < copy->length;) {
        data = next_data(copy, data.end);
        /* CIFS says EACCES if it would have to look for holes through a write-only descriptor. */
        if (data.end > data.start &&
            RETRY(fallocate(copy->to, FALLOC_FL_KEEP_SIZE, copy->to_offset + data.start,
                            data.end - data.start)) < 0)
            return errno == EOPNOTSUPP || errno == ENOSYS || errno == EACCES ? 0 : -1;
    }
    return 0;
}

/* Returns whether the destination now has a hole up to `end`. If not, zeros must be copied. */
static bool make_hole(const struct copy *copy, off_t end)
{
    if (!copy->overwrites)
        return RETRY(ftruncate(copy->to, copy->to_offset + end)) == 0;
    return RETRY(fallocate(copy->to, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                           copy->to_offset + copy->done, end - copy->done)) == 0;
}

static ssize_t copy_in_kernel(const struct copy *copy, off_t end)
{
    off_t from = copy->from_offset + copy->done;
    off_t to = copy->to_offset + copy->done;
    const size_t size = (size_t)MIN(end - copy->done, WRITE_BACK_INTERVAL);
    return copy_file_range(copy->from, &from, copy->to, &to, size, 0);
}

static ssize_t copy_by_buffer(struct copy *copy, char *buffer, off_t end, bool said_to_be_hole)
{
    const ssize_t count = fd_read_at(copy->from, buffer, buffer_share(end - copy->done),
                                     copy->from_offset + copy->done);
    copy->read_failed = count < 0;
    if (count <= 0 ||
        (said_to_be_hole && all_zero(buffer, (size_t)count) && make_hole(copy, copy->done + count)))
        return count;
    return fd_write_at(copy->to, buffer, (size_t)count, copy->to_offset + copy->done) < 0 ? -1
                                                                                          : count;
}

static bool reports_holes_reliably(int fd)
{
    struct mount mount;
    return mount_of(fd, &mount) == 0 && mount.kind == MOUNT_LOCAL;
}

int copy_available(struct copy *copy)
{
    /* For a small file, sharing blocks costs more than writing them. */
    bool in_kernel = copy->length > COPY_BUFFER_SIZE && !copy->unshared;
    copy->done = in_kernel && copy_by_reflink(copy) == 0 ? copy->length : 0;

    AUTO_FREE char *buffer = resize(NULL, buffer_share(copy->length), 1);
    for (struct extent data = {0}; copy->done < copy->length;) {
        if (copy->stoppable && signals_pending() != 0) {
            errno = EINTR;
            return -1;
        }
        if (copy->done >= data.end) {
            data = next_data(copy, copy->done);
            if (data.start > copy->done && reports_holes_reliably(copy->from) &&
                make_hole(copy, data.start))
                copy->done = data.start;
            continue;
        }

        ssize_t count = 0;
        if (copy->done < data.start) {
            count = copy_by_buffer(copy, buffer, data.start, true);
        } else {
            /* If copy_file_range fails, read and write will tell which side is at fault. */
            count = in_kernel ? copy_in_kernel(copy, data.end) : 0;
            in_kernel = count > 0;
            if (!in_kernel)
                count = copy_by_buffer(copy, buffer, data.end, false);
        }
        if (count <= 0)
            return (int)count;

        const off_t position = copy->to_offset + copy->done;
        if (copy->write_back)
            start_write_back(copy->to, position, position + count);
        copy->done += count;
        if (copy->progress != NULL && copy->progress(copy->context, copy->done) < 0)
            return -1;
    }
    return 0;
}

int copy_exactly(struct copy copy)
{
    if (copy_available(&copy) < 0)
        return -1;
    if (copy.done == copy.length)
        return 0;
    errno = EIO;
    return -1;
}

struct running_hash running_hash_new(void)
{
    struct running_hash hash = {0};
    sha256_init(&hash.state);
    return hash;
}

int content_hash(int fd, struct running_hash *hash, off_t end)
{
    AUTO_FREE uint8_t *buffer = resize(NULL, buffer_share(end - hash->offset), 1);
    while (hash->offset < end) {
        const ssize_t count =
            RETRY_UNTIL_STOPPED(pread(fd, buffer, buffer_share(end - hash->offset), hash->offset));
        if (count <= 0)
            return (int)count;
        sha256_update(&hash->state, (size_t)count, buffer);
        hash->offset += count;
    }
    return 0;
}

int content_checksum(int fd, off_t start, off_t size, uint64_t *checksum)
{
    AUTO_FREE char *buffer = resize(NULL, buffer_share(size), 1);
    XXH3_state_t state = {0};
    (void)XXH3_64bits_reset(&state);
    for (off_t offset = start; offset < size; offset += COPY_BUFFER_SIZE) {
        const ssize_t count = fd_read_at(fd, buffer, buffer_share(size - offset), offset);
        if (count < 0)
            return -1;
        (void)XXH3_64bits_update(&state, buffer, (size_t)count);
    }
    *checksum = XXH3_64bits_digest(&state);
    return 0;
}

int content_equal(int a, int b, off_t size)
{
    AUTO_FREE char *left = resize(NULL, buffer_share(size), 1);
    AUTO_FREE char *right = resize(NULL, buffer_share(size), 1);
    for (off_t offset = 0; offset < size;) {
        const ssize_t count =
            RETRY_UNTIL_STOPPED(pread(a, left, buffer_share(size - offset), offset));
        if (count <= 0)
            return (int)count;
        if (fd_read_exactly(b, right, (size_t)count, offset) < 0)
            return -1;
        if (memcmp(left, right, (size_t)count) != 0)
            return false;
        offset += count;
    }
    return true;
}
