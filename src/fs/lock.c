#include "fs/lock.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/sysmacros.h>

enum {
    REFUSED_WAIT_MILLISECONDS = 20
};

/*
 * No program stores data at offset INT64_MAX, so LOCK_LAST_BYTE conflicts only with a lock that
 * reaches to the end of the file.
 */
static struct flock byte_lock(enum lock_kind kind, short type)
{
    return (struct flock){.l_type = type,
                          .l_whence = SEEK_SET,
                          .l_start = kind == LOCK_LAST_BYTE ? INT64_MAX : 0,
                          .l_len = 1};
}

enum lock_kind lock_kind_for(const struct abilities *can)
{
    return can->mandatory_locks ? LOCK_LAST_BYTE : LOCK_WHOLE;
}

static int acquire(int fd, enum lock_kind kind, bool shared, bool blocking)
{
    if (kind == LOCK_WHOLE)
        return flock(fd, (shared ? LOCK_SH : LOCK_EX) | (blocking ? 0 : LOCK_NB));
    const struct flock byte = byte_lock(kind, shared ? F_RDLCK : F_WRLCK);
    const int result = fcntl(fd, blocking ? F_OFD_SETLKW : F_OFD_SETLK, &byte);
    if (result < 0 && errno == EACCES) /* the other word that fcntl(2) has for "busy" */
        errno = EWOULDBLOCK;
    return result;
}

int lock_try(int fd, enum lock_kind kind)
{
    return RETRY(acquire(fd, kind, false, false));
}

int lock_try_shared(int fd, enum lock_kind kind)
{
    return RETRY(acquire(fd, kind, true, false));
}

int lock_until(int fd, const struct abilities *can, enum lock_kind kind, bool shared,
               double deadline)
{
    const bool blocking = kind != LOCK_WHOLE || !can->deaf_flock;
    signals_wake_at(deadline);
    int result = -1;
    errno = EWOULDBLOCK;
    for (unsigned unexplained = 0; signals_pending() == 0 && seconds_now() < deadline;) {
        result = acquire(fd, kind, shared, blocking);
        if (result == 0 || (errno != EWOULDBLOCK && !interrupted(&unexplained)))
            break;
        if (errno == EWOULDBLOCK) /* polling, or an SMB server that will not block */
            nap_milliseconds(REFUSED_WAIT_MILLISECONDS);
    }
    int errnum = errno;
    signals_wake_never();
    if (signals_pending() != 0)
        errnum = EINTR;
    else if (errnum == EINTR && seconds_now() >= deadline)
        errnum = EWOULDBLOCK;
    errno = errnum;
    return result;
}

/* A failure is ignored, since closing the descriptor releases the lock too. */
void lock_drop(int fd, enum lock_kind kind)
{
    const struct flock byte = byte_lock(kind, F_UNLCK);
    (void)RETRY(kind == LOCK_WHOLE ? flock(fd, LOCK_UN) : fcntl(fd, F_OFD_SETLK, &byte));
}

bool lock_last_byte_is_usable(int fd)
{
    struct flock held = byte_lock(LOCK_LAST_BYTE, F_WRLCK);
    return RETRY(fcntl(fd, F_OFD_GETLK, &held)) == 0 &&
           (held.l_type == F_UNLCK || held.l_start == INT64_MAX);
}

bool lock_is_held(int fd, enum lock_kind kind)
{
    return lock_try_shared(fd, kind) < 0 && errno == EWOULDBLOCK;
}

/* A line reads "1: FLOCK  ADVISORY  WRITE 1234 fe:01:5678 0 EOF", with "->" for a waiter. */
pid_t lock_holder(const struct node *file)
{
    FILE *locks = fopen("/proc/locks", "re");
    if (locks == NULL)
        return 0;
    AUTO_FREE char *inode = text_format(":%ju ", (uintmax_t)file->inode);
    AUTO_FREE char *exact =
        text_format(" %02x:%02x%s", major(file->device), minor(file->device), inode);

    pid_t holder = 0;
    char line[256];
    while (fgets(line, sizeof line, locks) != NULL) {
        const char *kind = strstr(line, ": FLOCK ");
        if (kind == NULL || strstr(line, inode) == NULL)
            continue;
        holder = (pid_t)strtol(kind + strcspn(kind, "0123456789"), NULL, 10);
        /* btrfs and overlayfs show stat() another device, so the inode alone may have to do. */
        if (strstr(line, exact) != NULL)
            break;
    }
    (void)fclose(locks);
    return holder;
}

static bool holds_lock(int fd)
{
    char info[512];
    return fd_read_info(fd, info, sizeof info) == 0 && strstr(info, ": FLOCK ") != NULL;
}

bool lock_is_inherited(const struct node *file)
{
    AUTO(dir_release) struct dir *descriptors = dir_open(AT_FDCWD, "/proc/self/fd");
    struct node held;
    for (int fd; (fd = dir_next_number(descriptors)) >= 0;)
        if (fd_inherited(fd) && node_of(fd, &held) == 0 && node_same(&held, file) && holds_lock(fd))
            return true;
    return false;
}

int lock_open(int directory, const char *name)
{
    const int fd = fd_open(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0);
    if (fd >= 0 || errno != EACCES)
        return fd;
    return fd_open(directory, name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK, 0);
}
