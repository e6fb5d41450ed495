#include "fs/side_lock.h"

#include "base/fd.h"
#include "base/signals.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    OPEN_FLAGS = O_RDWR | O_NOFOLLOW | O_NONBLOCK,
    SETUP_POLLS = 5,
    SETUP_POLL_MILLISECONDS = 10,
    MOST_RACES = 1000
};

static int create(const struct directory *directory, const char *name, mode_t writers)
{
    const struct node *node = &directory->node;
    writers = (writers | node->mode) & (S_IWGRP | S_IWOTH);
    const mode_t mask = umask(0);
    const int fd = fd_open(directory->fd, name, OPEN_FLAGS | O_CREAT | O_EXCL,
                           S_IRUSR | S_IWUSR | writers | writers << 1);
    umask(mask);

    /* If this is refused, other users do without the file. */
    const bool gives_away = geteuid() == 0 && !(node->mode & S_ISVTX);
    if (fd >= 0 && (node->uid != geteuid() || node->gid != getegid()))
        (void)!RETRY(fchown(fd, gives_away ? node->uid : (uid_t)-1, node->gid));
    return fd;
}

static int open_existing(const struct directory *directory, const char *name)
{
    AUTO_CLOSE int fd = fd_open(directory->fd, name, OPEN_FLAGS, 0);
    struct node node;
    if (fd < 0 || node_of(fd, &node) < 0)
        return -1;
    errno = EEXIST;
    return S_ISREG(node.mode) ? fd_take(&fd) : -1;
}

static int open_or_create(const struct directory *directory, const char *name, mode_t writers)
{
    for (unsigned polls = 0, races = 0; polls < SETUP_POLLS && races < MOST_RACES;) {
        int fd = create(directory, name, writers);
        /* CIFS says ENOENT of a name that is on its way out. */
        const bool leaving = fd < 0 && errno == ENOENT && directory->can.remote;
        if (fd >= 0 || (errno != EEXIST && !leaving))
            return fd;
        fd = open_existing(directory, name);
        if (fd >= 0 || (errno != EACCES && errno != ENOENT && errno != ESTALE))
            return fd;

        const bool refused = errno == EACCES; /* its maker may be about to hand it over */
        if (refused || leaving)
            nap_milliseconds(refused ? SETUP_POLL_MILLISECONDS : 1);
        polls += refused;
        races++;
    }
    errno = EACCES;
    return -1;
}

int side_lock_open(struct side_lock *lock, struct directory *directory, struct temp_name name,
                   mode_t writers)
{
    errno = EPERM;
    const int fd = directory->node.append_only ? -1 : open_or_create(directory, name.text, writers);
    if (fd < 0)
        return -1;
    *lock = (struct side_lock){fd, directory, copy_string(name.text), false};
    return 0;
}

/* Where flock(2) may be a lock on every byte, as on 9p, it would meet that of the waiters. */
enum lock_kind side_lock_kind(const struct side_lock *lock)
{
    const struct abilities *can = &lock->directory->can;
    return can->one_lock_table || can->deaf_flock ? LOCK_LAST_BYTE : LOCK_WHOLE;
}

/* Waiters share the first byte. One who cannot merely finds the file gone, and starts again. */
void side_lock_join(const struct side_lock *lock)
{
    (void)!lock_try_shared(lock->fd, LOCK_FIRST_BYTE);
}

bool side_lock_confirm(struct side_lock *lock)
{
    lock->held = node_is_named(lock->fd, lock->directory->fd, lock->name) > 0;
    return lock->held;
}

void side_lock_release(struct side_lock *lock)
{
    if (lock->fd < 0)
        return;
    const int errnum = errno;
    lock_drop(lock->fd, LOCK_FIRST_BYTE);
    /* The holder may have left the file for us, and we may be the last. */
    if (!lock->held && (lock_try(lock->fd, side_lock_kind(lock)) == 0 || errno != EWOULDBLOCK))
        (void)side_lock_confirm(lock);
    /* The name goes first, so that whoever gets this lock next sees that it is stale. */
    if (lock->held && (lock_try(lock->fd, LOCK_FIRST_BYTE) == 0 || errno != EWOULDBLOCK))
        (void)RETRY(unlinkat(lock->directory->fd, lock->name, 0));
    fd_release(&lock->fd);
    free(lock->name);
    *lock = SIDE_LOCK_INIT;
    errno = errnum;
}

void side_lock_sweep(struct directory *directory, struct temp_name name)
{
    const int fd = open_existing(directory, name.text);
    if (fd >= 0)
        side_lock_release(&(struct side_lock){fd, directory, copy_string(name.text), false});
}
