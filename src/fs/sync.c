#include "fs/sync.h"

#include "base/error.h"
#include "base/fd.h"
#include "base/signals.h"

#include <fcntl.h>
#include <unistd.h>

int sync_file(int fd)
{
    return RETRY(fsync(fd));
}

int sync_check_intact(int fd)
{
    if (RETRY(sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE)) == 0)
        return 0;
    /* A disk's error can be almost any number; these are about the call itself. */
    if (errno == ENOSYS || errno == EPERM || errno == EACCES || errno == EINVAL ||
        errno == EOPNOTSUPP)
        return 0;
    /* The kernel tells it only once, so no caller may take it for a reason to try elsewhere. */
    if (!errno_is_no_space(errno))
        errno = EIO;
    return -1;
}

int sync_directory(int directory, int neighbour)
{
    AUTO_CLOSE int fd = fd_open(directory, ".", O_RDONLY | O_DIRECTORY, 0);
    if (fd >= 0)
        return sync_file(fd);
    return neighbour >= 0 ? RETRY(syncfs(neighbour)) : -1;
}
