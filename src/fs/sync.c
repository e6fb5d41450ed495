#include "fs/sync.h"

#include "base/fd.h"
#include "base/signals.h"

#include <fcntl.h>
#include <unistd.h>

int sync_file(int fd)
{
    return RETRY(fsync(fd));
}

int sync_directory(int directory, int neighbour)
{
    AUTO_CLOSE int fd = fd_open(directory, ".", O_RDONLY | O_DIRECTORY, 0);
    if (fd >= 0)
        return sync_file(fd);
    return neighbour >= 0 ? RETRY(syncfs(neighbour)) : -1;
}
