#include "check/peek.h"

#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>

static int open_quietly(int directory, const char *name)
{
    const int flags = O_RDONLY | O_NONBLOCK;
    const int fd = fd_open(directory, name, flags | O_NOATIME, 0);
    return fd >= 0 || errno != EPERM ? fd : fd_open(directory, name, flags, 0);
}

int peek_directory(int fd)
{
    return open_quietly(fd, ".");
}

int peek_file(int fd)
{
    return open_quietly(AT_FDCWD, fd_path(fd).text);
}
