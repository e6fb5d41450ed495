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
    return errno == EIO || errno_is_no_space(errno) ? -1 : 0; /* the call itself may be refused */
}

int sync_directory(int directory, int neighbour)
{
    AUTO_CLOSE int fd = fd_open(directory, ".", O_RDONLY | O_DIRECTORY, 0);
    if (fd >= 0)
        return sync_file(fd);
    return neighbour >= 0 ? RETRY(syncfs(neighbour)) : -1;
}
