#include "fs/lock.h"

#include "base/fd.h"
#include "base/parse.h"
#include "base/signals.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/sysmacros.h>

/* The last byte that a file can have is in no record, so only a lock to the very end covers it. */
static const struct flock last_byte = {
    .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = INT64_MAX, .l_len = 1};

static int acquire(int fd, enum lock_kind kind, bool blocking)
{
    if (kind == LOCK_INNER)
        return fcntl(fd, blocking ? F_OFD_SETLKW : F_OFD_SETLK, &last_byte);
    return flock(fd, blocking ? LOCK_EX : LOCK_EX | LOCK_NB);
}

int lock_try(int fd, enum lock_kind kind)
{
    return RETRY(acquire(fd, kind, false));
}

int lock_until(int fd, enum lock_kind kind, double deadline)
{
    signals_tick(true);
    const int result =
        RETRY_WHILE(acquire(fd, kind, true), signals_pending() == 0 && seconds_now() < deadline);
    const int errnum = errno;
    signals_tick(false);
    errno = errnum == EINTR && signals_pending() == 0 && seconds_now() >= deadline ? EWOULDBLOCK
                                                                                   : errnum;
    return result;
}

bool lock_inner_is_usable(int fd)
{
    struct flock held = last_byte;
    return RETRY(fcntl(fd, F_OFD_GETLK, &held)) == 0 &&
           (held.l_type == F_UNLCK || held.l_start == last_byte.l_start);
}

bool lock_is_held(int fd)
{
    return RETRY(flock(fd, LOCK_SH | LOCK_NB)) < 0 && errno == EWOULDBLOCK;
}

/* A line reads "1: FLOCK  ADVISORY  WRITE 1234 fe:01:5678 0 EOF", with "->" for a waiter. */
pid_t lock_holder(int fd)
{
    struct node node;
    FILE *locks = node_of(fd, &node) == 0 ? fopen("/proc/locks", "re") : NULL;
    if (locks == NULL)
        return 0;
    AUTO_FREE char *inode = text_format(":%ju ", (uintmax_t)node.inode);
    AUTO_FREE char *exact =
        text_format(" %02x:%02x%s", major(node.device), minor(node.device), inode);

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
    DIR *descriptors = opendir("/proc/self/fd");
    if (descriptors == NULL)
        return false;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(descriptors)) != NULL;) {
        long long fd = 0;
        struct node held;
        found = parse_number(entry->d_name, INT_MAX, &fd) && fd_inherited((int)fd) &&
                node_of((int)fd, &held) == 0 && node_same(&held, file) && holds_lock((int)fd);
    }
    (void)closedir(descriptors);
    return found;
}

int lock_open(int directory, const char *name)
{
    const int fd = fd_open(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0);
    if (fd >= 0 || errno != EACCES)
        return fd;
    return fd_open(directory, name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK, 0);
}
