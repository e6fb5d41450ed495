#include "journal/restore.h"

#include "base/error.h"
#include "base/fd.h"
#include "base/signals.h"
#include "fs/copy.h"
#include "fs/identity.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

enum {
    PAGE = 4096
};

mode_t mode_while_writing(const struct undo_header *header)
{
    const mode_t mode = header->before.mode & (header->after.mode | S_IRUSR | S_IWUSR);
    /* The same bits would go to different people. */
    return header->before.gid == header->after.gid ? mode : mode & S_IRWXU;
}

/* By its name or, if it has lost that and may have others, through /proc. */
static int reopen(const struct location *at)
{
    const int fd = walk_open(&at->walk, O_WRONLY | O_NONBLOCK);
    return fd >= 0 || errno != ESTALE
               ? fd
               : fd_open(AT_FDCWD, fd_path(at->fd).text, O_WRONLY | O_NONBLOCK, 0);
}

int restore_open(struct location *at)
{
    struct node *node = &at->walk.target.node;
    if (node_of(at->fd, node) < 0)
        return -1;
    AUTO_CLOSE int fd = reopen(at);
    if (fd >= 0 || errno != EACCES || (node->mode & S_IWUSR))
        return fd_take(&fd);

    /* --mode may have taken our own right to write. */
    if (RETRY(fchmod(at->fd, (node->mode & ALLPERMS) | S_IWUSR)) < 0)
        return -1;
    fd = reopen(at);
    const int errnum = errno;
    if (RETRY(fchmod(at->fd, node->mode & ALLPERMS)) < 0)
        return -1;
    errno = errnum;
    return fd_take(&fd);
}

/* Writes only the pages that differ: the rest needs no space, and holes stay holes. */
static int rewrite(int copy, const struct undo_header *header, struct extent change, int reader,
                   int fd)
{
    AUTO_FREE char *old = resize(NULL, 2, COPY_BUFFER_SIZE);
    char *now = old + COPY_BUFFER_SIZE;
    for (off_t base = change.start; base < change.end; base += COPY_BUFFER_SIZE) {
        const size_t size = buffer_share(change.end - base);
        if (fd_read_exactly(copy, old, size, undo_content_offset(header) + base) < 0)
            return -1;
        const ssize_t present = fd_read_at(reader, now, size, base);
        if (present >= 0)
            memset(now + present, 0, size - (size_t)present);

        for (size_t at = 0; at < size; at += PAGE) {
            const size_t length = MIN(size - at, PAGE);
            if ((present < 0 || memcmp(old + at, now + at, length) != 0) &&
                fd_write_at(fd, old + at, length, base + (off_t)at) < 0)
                return -1;
        }
    }
    return 0;
}

struct attributes attributes_while_restoring(const struct undo_header *header)
{
    return (struct attributes){mode_while_writing(header) & ~SETID_BITS, header->before.uid,
                               header->before.gid};
}

int restore_access(int fd, const struct undo_header *header)
{
    return attributes_equal(header->before, header->after)
               ? 0
               : restore_attributes(fd, header, attributes_while_restoring(header));
}

int restore_content(const struct syncer *syncer, const struct undo_copy *copy, int reader, int fd)
{
    const struct undo_header *header = &copy->header;
    const off_t size = header->old_size;
    struct node node;
    if (header->kind == UNDO_OVERWRITE && undo_mark_file(syncer, copy, fd, false) < 0)
        return -1;
    if (node_of(fd, &node) < 0 || (node.size > size && RETRY(ftruncate(fd, size)) < 0))
        return -1;
    if (header->kind == UNDO_APPEND) {
        errno = ENODATA; /* the copy of an append does not hold what has been cut off since */
        return node.size < size ? -1 : 0;
    }

    /* On a full copy-on-write file system only a reflink can bring the content back. */
    const struct copy content = {copy->fd, fd, undo_content_offset(header), .length = size};
    if (size == 0 || (!header->partial && copy_by_reflink(&content) == 0))
        return 0;
    struct extent change = {0};
    for (int more; (more = undo_next_change(copy->fd, header, size, &change)) != 0;)
        if (more < 0 || rewrite(copy->fd, header, change, reader, fd) < 0)
            return -1;
    return node.size < size ? RETRY(ftruncate(fd, size)) : 0;
}

static bool same_owner(struct attributes a, struct attributes b)
{
    return a.uid == b.uid && a.gid == b.gid;
}

bool write_could_leave(const struct undo_header *header, struct attributes now)
{
    const mode_t rights = now.mode & ACCESSPERMS;
    return (same_owner(now, header->before) || same_owner(now, header->after)) &&
           (rights == (header->before.mode & ACCESSPERMS) ||
            rights == (header->after.mode & ACCESSPERMS) ||
            rights == (mode_while_writing(header) & ACCESSPERMS));
}

int restore_attributes(int fd, const struct undo_header *header, struct attributes goal)
{
    struct node node;
    if (node_of(fd, &node) < 0)
        return -1;
    const struct attributes now = attributes_of(&node);
    if (attributes_equal(now, goal) || !write_could_leave(header, now))
        return attributes_equal(now, goal);

    const mode_t narrow = now.mode & goal.mode & mode_while_writing(header);
    if ((same_owner(now, goal) || ((RETRY(fchmod(fd, narrow)) == 0 || errno == EPERM) &&
                                   RETRY(fchown(fd, goal.uid, goal.gid)) == 0)) &&
        RETRY(fchmod(fd, goal.mode)) == 0 && node_of(fd, &node) == 0)
        return attributes_equal(attributes_of(&node), goal);
    return errno_is_refusal(errno) ? false : -1;
}
