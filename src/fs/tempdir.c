#include "fs/tempdir.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/signals.h"
#include "fs/acl.h"
#include "fs/lock.h"

#include <fcntl.h>
#include <sys/xattr.h>

enum {
    NAME_ATTEMPTS = 8,
    DEEPEST = 16,
    OPEN_FLAGS = O_RDONLY | O_DIRECTORY | O_NOFOLLOW,
    RIGHTS_OF_OTHERS = S_IRWXG | S_IRWXO,
};

/*
 * Returns whether all has gone. What cannot be removed stays, and so does a mount, and what is in
 * another user's directory.
 */
/* NOLINTNEXTLINE(misc-no-recursion): DEEPEST bounds it */
static bool remove_contents(int fd, const struct node *top, const char *spared, unsigned depth)
{
    AUTO(dir_release) struct dir *listing = dir_open(fd, ".");
    bool all_gone = listing != NULL;
    for (;;) {
        errno = 0;
        const char *name = dir_next_name(listing);
        if (name == NULL)
            return all_gone && errno == 0;
        if (strcmp(name, spared) == 0 || RETRY(unlinkat(fd, name, 0)) == 0)
            continue;
        AUTO_CLOSE int below = fd_open(fd, name, O_PATH | O_DIRECTORY | O_NOFOLLOW, 0);
        struct node node;
        if (below >= 0 && depth < DEEPEST && node_of(below, &node) == 0 && node.uid == top->uid &&
            !node_crosses_mount(&node, top))
            (void)remove_contents(below, top, "", depth + 1);
        all_gone &= RETRY(unlinkat(fd, name, AT_REMOVEDIR)) == 0 || errno == ENOENT;
    }
}

/* The marker goes last, so that the next run can finish the job after a kill or a failure. */
void tempdir_discard(struct tempdir *dir)
{
    const int errnum = errno;
    const char *name = dir->name.text;
    struct node node;
    if (dir->fd >= 0 && node_of(dir->fd, &node) == 0 && remove_contents(dir->fd, &node, name, 0))
        (void)RETRY(unlinkat(dir->fd, name, 0));
    fd_release(&dir->fd);
    if (dir->parent != NULL)
        (void)RETRY(unlinkat(dir->parent->fd, name, AT_REMOVEDIR));
    *dir = TEMPDIR_INIT;
    errno = errnum;
}

/* Where a directory cannot be locked at all, the lock on the target has to do. */
static bool is_in_use(int fd)
{
    return lock_try(fd, LOCK_WHOLE) < 0 && errno == EWOULDBLOCK;
}

/*
 * Whoever can write a directory could move somebody's file into it as a marker. Ours can be written
 * by others only where the file system imposes that, and then so can the marker.
 */
static bool is_marked(const struct tempdir *dir, const struct node *node)
{
    struct node marker;
    if (node_at(dir->fd, dir->name.text, &marker) < 0 || !S_ISREG(marker.mode) ||
        marker.uid != node->uid)
        return false;
    const mode_t imposed =
        may_impose_identity(&dir->parent->can) && marker.size == 0 ? marker.mode : 0;
    return !(node->mode & (S_IWGRP | S_IWOTH) & ~imposed);
}

void tempdir_sweep(const struct directory *parent, const char *name, uid_t owner)
{
    struct tempdir dir = {parent, .fd = fd_open(parent->fd, name, OPEN_FLAGS, 0)};
    (void)snprintf(dir.name.text, sizeof dir.name.text, "%s", name);
    struct node node;
    const bool is_litter =
        dir.fd >= 0 && node_of(dir.fd, &node) == 0 && node.uid == owner && !is_in_use(dir.fd);
    if (!is_litter || !is_marked(&dir, &node))
        fd_release(&dir.fd); /* it then goes only if it is empty */
    if (is_litter)
        tempdir_discard(&dir);
}

static int make_directory(const struct directory *parent, char *name, mode_t mode)
{
    const mode_t mask = umask(0);
    int made = RETRY(mkdirat(parent->fd, name, mode));
    for (unsigned attempt = 0; made < 0 && errno == EEXIST && attempt < NAME_ATTEMPTS; attempt++) {
        if (attempt == 0)
            tempdir_sweep(parent, name, geteuid());
        else
            temp_name_randomize(name);
        made = RETRY(mkdirat(parent->fd, name, mode));
    }
    umask(mask);
    return made;
}

/* Another directory may have been renamed to its name since it was made. */
static bool is_as_made(const struct tempdir *dir, const struct node *node, mode_t mode)
{
    AUTO(dir_release) struct dir *listing = dir_open(dir->fd, ".");
    errno = 0;
    if (listing == NULL || dir_next_name(listing) != NULL || errno != 0)
        return false;
    return ((mode & RIGHTS_OF_OTHERS) && may_impose_identity(&dir->parent->can)) ||
           (node->uid == geteuid() && !(node->mode & RIGHTS_OF_OTHERS & ~mode));
}

int tempdir_create(struct tempdir *dir, const struct directory *parent, struct temp_name name,
                   mode_t mode)
{
    tempdir_discard(dir);
    errno = EPERM;
    if (parent->node.append_only || make_directory(parent, name.text, mode) < 0)
        return -1;
    AUTO(tempdir_discard)
    struct tempdir made = {parent, name, fd_open(parent->fd, name.text, OPEN_FLAGS, 0)};
    struct node node;
    if (made.fd < 0)
        return -1;
    if (node_of(made.fd, &node) < 0 || !is_as_made(&made, &node, mode)) {
        fd_release(&made.fd);
        errno = EACCES;
        return -1;
    }
    (void)is_in_use(made.fd);

    /* A default ACL must not keep out those whom `mode` lets in. */
    (void)RETRY(fremovexattr(made.fd, ACL_ACCESS_ATTRIBUTE));
    if ((node.mode & ACCESSPERMS) != mode)
        (void)RETRY(fchmod(made.fd, mode | (node.mode & S_ISGID)));

    AUTO_CLOSE int marker =
        fd_open(made.fd, name.text, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
    if (marker < 0)
        return -1;
    *dir = made;
    made = TEMPDIR_INIT;
    return 0;
}
