#include "base/fd.h"

#include "base/parse.h"
#include "base/signals.h"
#include "base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int fd_take(int *fd)
{
    const int taken = *fd;
    *fd = -1;
    return taken;
}

int fd_duplicate(int fd)
{
    return RETRY(fcntl(fd, F_DUPFD_CLOEXEC, 0));
}

/* Linux frees the descriptor whatever close() returns, so it is never retried. */
int fd_close(int *fd)
{
    return close(fd_take(fd));
}

void fd_release(int *fd)
{
    const int saved = errno;
    if (*fd >= 0)
        (void)close(fd_take(fd));
    errno = saved;
}

FILE *stream_of(int fd)
{
    FILE *stream = fd >= 0 ? fdopen(fd, "r") : NULL;
    if (stream == NULL)
        fd_release(&fd);
    return stream;
}

FILE *stream_open(int directory, const char *name)
{
    return stream_of(fd_open(directory, name, O_RDONLY, 0));
}

int fd_open(int directory, const char *name, int flags, mode_t mode)
{
    return RETRY(openat(directory, name, flags | O_CLOEXEC | O_NOCTTY, mode));
}

int fd_open_without_links(int directory, const char *path, int flags)
{
    flags |= O_NOFOLLOW | O_CLOEXEC | (flags & O_PATH ? 0 : O_NOCTTY | O_LARGEFILE);
    const struct open_how how = {.flags = (unsigned)flags, .resolve = RESOLVE_NO_SYMLINKS};
    return (int)RETRY(syscall(SYS_openat2, directory, path, &how, sizeof how));
}

/* Failing the one call, it goes a name at a time, since O_NOFOLLOW covers only the last. */
int fd_open_below(int top, const char *path, int flags)
{
    path += strspn(path, "/");
    const int fd = strchr(path, '/') != NULL ? fd_open_without_links(top, path, flags) : -1;
    if (fd >= 0)
        return fd;
    AUTO_FREE char *names = copy_string(path);
    AUTO_CLOSE int reached = -1;
    int directory = top;
    char *rest = NULL;
    const char *name = strtok_r(names, "/", &rest);
    if (name == NULL)
        return fd_open(top, ".", flags, 0);
    for (const char *next; (next = strtok_r(NULL, "/", &rest)) != NULL; name = next) {
        directory = fd_open(directory, name, O_PATH | O_DIRECTORY | O_NOFOLLOW, 0);
        if (directory < 0)
            return -1;
        fd_release(&reached);
        reached = directory;
    }
    return fd_open(directory, name, flags | O_NOFOLLOW, 0);
}

bool flags_allow_writing(int flags)
{
    return flags & (O_WRONLY | O_RDWR);
}

char *link_read(int directory, const char *name)
{
    char text[PATH_MAX];
    const ssize_t length = RETRY(readlinkat(directory, name, text, sizeof text - 1));
    if (length < 0)
        return NULL;
    text[length] = '\0';
    return copy_string(text);
}

int fd_named(const char *path)
{
    static const char *const standard[] = {"/dev/stdin", "/dev/stdout", "/dev/stderr"};
    static const char *const directories[] = {"/dev/fd/", "/proc/self/fd/"};
    for (size_t i = 0; i < COUNT_OF(standard); i++)
        if (strcmp(path, standard[i]) == 0)
            return (int)i;
    long long number = 0;
    for (size_t i = 0; i < COUNT_OF(directories); i++)
        if (text_starts_with(path, directories[i]) &&
            parse_number(path + strlen(directories[i]), INT_MAX, &number))
            return (int)number;
    return -1;
}

struct fd_path fd_path(int fd)
{
    struct fd_path path;
    (void)snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}

ssize_t fd_read_at(int fd, void *buffer, size_t size, off_t offset)
{
    size_t done = 0;
    while (done < size) {
        const ssize_t count =
            RETRY(pread(fd, (char *)buffer + done, size - done, offset + (off_t)done));
        if (count < 0)
            return -1;
        if (count == 0)
            break;
        done += (size_t)count;
    }
    return (ssize_t)done;
}

int fd_read_exactly(int fd, void *buffer, size_t size, off_t offset)
{
    const ssize_t count = fd_read_at(fd, buffer, size, offset);
    if (count == (ssize_t)size)
        return 0;
    if (count >= 0)
        errno = EIO;
    return -1;
}

/* A write of 0 bytes becomes EIO, since the caller's loop would otherwise never end. */
static ssize_t refuse_zero(ssize_t written)
{
    if (written != 0)
        return written;
    errno = EIO;
    return -1;
}

int fd_write_at(int fd, const void *buffer, size_t size, off_t offset)
{
    for (size_t done = 0; done < size;) {
        const ssize_t count = refuse_zero(
            RETRY(pwrite(fd, (const char *)buffer + done, size - done, offset + (off_t)done)));
        if (count < 0)
            return -1;
        done += (size_t)count;
    }
    return 0;
}

/* After a failed call: whether it would have blocked, and the descriptor has since become ready. */
static bool became_ready(int fd, short events)
{
    struct pollfd wanted = {.fd = fd, .events = events};
    return errno == EAGAIN && RETRY_UNTIL_STOPPED(poll(&wanted, 1, -1)) > 0;
}

ssize_t fd_read_some(int fd, void *buffer, size_t size)
{
    ssize_t count;
    do
        count = RETRY_UNTIL_STOPPED(read(fd, buffer, size));
    while (count < 0 && became_ready(fd, POLLIN));
    return count;
}

ssize_t fd_write_some(int fd, const void *buffer, size_t size)
{
    ssize_t count;
    do
        count = RETRY_UNTIL_STOPPED(write(fd, buffer, size));
    while (count < 0 && became_ready(fd, POLLOUT));
    return refuse_zero(count);
}

int read_small_file(const char *path, char *buffer, size_t size)
{
    return read_small_file_at(AT_FDCWD, path, buffer, size);
}

int read_small_file_at(int directory, const char *name, char *buffer, size_t size)
{
    AUTO_CLOSE int fd = fd_open(directory, name, O_RDONLY, 0);
    const ssize_t length = fd < 0 ? -1 : fd_read_at(fd, buffer, size - 1, 0);
    if (length < 0)
        return -1;
    buffer[length] = '\0';
    return 0;
}

int fd_read_info(int fd, char *buffer, size_t size)
{
    char path[sizeof "/proc/self/fdinfo/2147483647"];
    (void)snprintf(path, sizeof path, "/proc/self/fdinfo/%d", fd);
    return read_small_file(path, buffer, size);
}

int fd_fill_standard(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) >= 0 || errno != EBADF)
            continue;
        /* open() returns the lowest free number, which is this one. */
        if (fd == STDERR_FILENO && fd_open(AT_FDCWD, "/dev/null", O_WRONLY, 0) >= 0)
            continue;
        if (fd_open(AT_FDCWD, "/", O_PATH, 0) < 0)
            return -1;
    }
    return 0;
}

/* Everything we open is close-on-exec, and nothing that came through our own exec can be. */
bool fd_inherited(int fd)
{
    return RETRY(fcntl(fd, F_GETFD)) == 0;
}
