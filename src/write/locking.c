#include "write/locking.h"

#include "base/fd.h"
#include "base/process.h"
#include "base/signals.h"
#include "base/text.h"
#include "fs/lock.h"
#include "write/litter.h"

#include <fcntl.h>
#include <string.h>

enum {
    QUIET_WAIT_SECONDS = 1,
    SETUP_POLLS = 5,
    SETUP_POLL_MILLISECONDS = 10
};

#define ANCESTOR_HINT                                                          \
    "that process started this one; if it locks on our behalf, use --no-lock " \
    "--strategy=inplace, one write at a time"

static char *describe_holder(int fd, bool *is_ancestor)
{
    const pid_t pid = lock_holder(fd);
    struct process process;
    *is_ancestor = pid > 0 && process_is_ancestor(pid);
    return pid > 0 && process_describe(pid, &process)
               ? text_format("pid %d (%s)", pid, process.name)
               : copy_string("another process");
}

static void tell_of_wait(struct job *job, int fd)
{
    bool is_ancestor = false;
    AUTO_FREE char *holder = describe_holder(fd, &is_ancestor);
    AUTO_FREE char *text = text_format("waiting for the lock, which %s holds%s", holder,
                                       is_ancestor ? " (hint: " ANCESTOR_HINT ")" : "");
    job->observer->tell(job->observer->context, NEWS_WAITING, text);
    job->told_of_wait = true;
}

static int wait_for(struct job *job, int fd, enum lock_kind kind)
{
    if (lock_try(fd, kind) == 0)
        return 0;
    if (errno != EWOULDBLOCK)
        return -1;
    if (job->waiting_since == 0)
        job->waiting_since = seconds_now();
    job->waited = true;

    const double deadline = job->waiting_since + job->request->lock_timeout;
    const double time_to_tell = job->waiting_since + QUIET_WAIT_SECONDS;
    if (!job->told_of_wait && time_to_tell < deadline) {
        if (lock_until(fd, kind, time_to_tell) == 0)
            return 0;
        if (errno != EWOULDBLOCK)
            return -1;
        /* The kernel keeps no pid for an inner lock. */
        tell_of_wait(job, kind == LOCK_INNER ? -1 : fd);
    }
    return lock_until(fd, kind, deadline);
}

/* Says what it means that the lock on `fd` could not be had, for the reason in errno. */
static bool do_without(struct job *job, int fd)
{
    const int errnum = errno;
    if (!job_may_go_on(job))
        return false;
    if (errnum == EWOULDBLOCK) {
        bool is_ancestor = false;
        AUTO_FREE char *holder = describe_holder(fd, &is_ancestor);
        error_set(job->error, ERROR_LOCK_TIMEOUT, 0, "no lock after %g seconds: %s holds it",
                  job->request->lock_timeout, holder);
        if (is_ancestor)
            error_hint(job->error, ANCESTOR_HINT);
        return false;
    }
    if (request_depends_on_old(job->request)) {
        error_set(job->error, ERROR_NO_LOCK, errnum, "cannot lock it: %s", strerror(errnum));
        error_hint(job->error, "--no-lock goes ahead, at the risk of losing an update");
        return false;
    }
    job_warn(job, WARNING_NO_LOCK, "cannot lock it (%s), so other writers are not held off",
             strerror(errnum));
    return true;
}

static bool lock_file(struct job *job, struct target *target, struct name_lock *lock)
{
    errno = EACCES;
    if (target->fd >= 0 && wait_for(job, target->fd, LOCK_WHOLE) == 0)
        return true;
    /* NFS grants an exclusive lock only on a descriptor that is open for writing. */
    if (errno == EBADF) {
        lock->fd = walk_open(&target->walk, O_WRONLY | O_APPEND | O_NONBLOCK);
        return (lock->fd >= 0 && wait_for(job, lock->fd, LOCK_WHOLE) == 0) ||
               do_without(job, lock->fd);
    }
    return do_without(job, target->fd);
}

/* Those who may create the target may open its lock, and nobody else. */
static int open_lock_file(const struct job *job, const struct walk *walk, const char *name)
{
    const struct node *directory = &walk_directory(walk)->node;
    const int flags = O_WRONLY | O_NOFOLLOW | O_NONBLOCK;
    const mode_t mode = S_IRUSR | S_IWUSR | (directory->mode & (S_IWGRP | S_IWOTH));

    for (unsigned polls = 0; polls < SETUP_POLLS; polls++) {
        umask(0);
        AUTO_CLOSE int fd = fd_open(walk->directory_fd, name, flags | O_CREAT | O_EXCL, mode);
        umask(job->umask);
        if (fd >= 0) {
            /* If this is refused, other users fall back on locking the directory. */
            const bool gives_away = job->caller.uid == 0 && !(directory->mode & S_ISVTX);
            if (directory->uid != job->caller.uid || directory->gid != job->caller.gid)
                (void)!RETRY(fchown(fd, gives_away ? directory->uid : NO_UID, directory->gid));
            return fd_take(&fd);
        }
        if (errno != EEXIST)
            return -1;

        struct node node;
        fd = fd_open(walk->directory_fd, name, flags, 0);
        if (fd >= 0 && node_of(fd, &node) == 0 && S_ISREG(node.mode))
            return fd_take(&fd);
        if (fd < 0 && errno == EACCES) /* its maker may be about to hand it over */
            nap_milliseconds(SETUP_POLL_MILLISECONDS);
    }
    return -1;
}

static bool lock_name(struct job *job, const struct walk *walk, struct name_lock *lock)
{
    lock->name = temp_name(walk->name, ROLE_LOCK);
    if (!walk_directory(walk)->node.append_only)
        lock->fd = open_lock_file(job, walk, lock->name.text);

    if (lock->fd < 0) {
        if (lock->inner >= 0)
            return true;
        /* A plain creation is safe without: it never replaces a file that got there first. */
        if (!S_ISREG(walk->target.node.mode) && !request_builds_on_old(job->request) &&
            job->request->existence != EXISTENCE_IF_MISSING)
            return true;
        lock->fd = fd_open(walk->directory_fd, ".", O_RDONLY | O_DIRECTORY, 0);
        return (lock->fd >= 0 && wait_for(job, lock->fd, LOCK_WHOLE) == 0) ||
               do_without(job, lock->fd);
    }

    const int locked = wait_for(job, lock->fd, LOCK_WHOLE);
    const int errnum = errno;
    if (locked < 0 && (errnum == EWOULDBLOCK || signals_pending() != 0))
        return do_without(job, lock->fd);
    if (node_is_named(lock->fd, walk->directory_fd, lock->name.text) <= 0)
        return job_look_again(job, "another run has just had the name");
    lock->directory = RETRY(fcntl(walk->directory_fd, F_DUPFD_CLOEXEC, 0));
    errno = errnum;
    return locked == 0 || do_without(job, lock->fd);
}

/* A lock that can be had is nobody's, which spares the search of our descriptors. */
static bool locked_by_caller(const struct job *job, const struct target *target)
{
    return job->request->caller_may_lock && lock_try(target->fd, LOCK_WHOLE) < 0 &&
           lock_is_inherited(&target->walk.target.node);
}

/*
 * The caller's lock keeps others out, but not its own children: they take turns. The name does not
 * cover other links, and the inner lock may be usable for one run and not the next, so each run
 * takes both if it can.
 */
static bool take_turn(struct job *job, const struct target *target, struct name_lock *lock)
{
    if (target->walk.target.mount.kind == MOUNT_LOCAL)
        lock->inner = walk_open(&target->walk, O_WRONLY | O_APPEND | O_NONBLOCK);
    if (lock->inner >= 0 && !lock_inner_is_usable(lock->inner))
        fd_release(&lock->inner);
    return lock_name(job, &target->walk, lock) &&
           (lock->inner < 0 || wait_for(job, lock->inner, LOCK_INNER) == 0 || do_without(job, -1));
}

static bool take_lock(struct job *job, struct target *target, struct name_lock *lock)
{
    if (target->kind != TARGET_FILE)
        return target->walk.end == WALK_PARENT_MISSING || job->request->dry_run ||
               lock_name(job, &target->walk, lock);
    return locked_by_caller(job, target) ? take_turn(job, target, lock)
                                         : lock_file(job, target, lock);
}

bool lock_target(struct job *job, struct target *target, struct name_lock *lock)
{
    return target_open(job, target, true) &&
           (job->request->no_lock || take_lock(job, target, lock)) &&
           target_confirm(job, target, SAME_INODE);
}

void name_lock_release(struct name_lock *lock)
{
    /* The name goes first, so that whoever gets this lock next sees that it is stale. */
    if (lock->directory >= 0)
        (void)RETRY(unlinkat(lock->directory, lock->name.text, 0));
    fd_release(&lock->directory);
    fd_release(&lock->inner);
    fd_release(&lock->fd);
}
