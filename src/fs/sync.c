#include "fs/sync.h"

#include "base/fd.h"
#include "base/signals.h"
#include "base/thread.h"

#include <fcntl.h>
#include <unistd.h>

struct batch {
    struct syncer *syncer;
    int errnums[SYNC_BATCH];
};

int sync_file(const struct syncer *syncer, int fd)
{
    return syncer->off ? 0 : RETRY(fsync(fd));
}

/* A failed write can be reported as EINVAL too, but only once. */
int sync_data(int fd)
{
    if (RETRY(fdatasync(fd)) == 0)
        return 0;
    if (errno != EINVAL)
        return -1;
    if (RETRY(fdatasync(fd)) < 0 && errno == EINVAL)
        return 0;
    errno = EIO;
    return -1;
}

static void sync_one(void *argument, size_t index)
{
    struct batch *batch = argument;
    batch->errnums[index] =
        sync_file(batch->syncer, batch->syncer->files[index].fd) < 0 ? errno : 0;
}

void sync_files(struct syncer *syncer)
{
    struct batch batch = {.syncer = syncer};
    thread_share_out(syncer->off ? 0 : syncer->file_count, DISK_WAITS_PER_THREAD, sync_one, &batch);

    for (size_t i = 0; i < syncer->file_count; i++) {
        struct unsynced *file = &syncer->files[i];
        errno = batch.errnums[i];
        const char *verb = errno != 0 ? "sync" : fd_close(&file->fd) < 0 ? "close" : NULL;
        /*
         * The kernel reports a write-back error only once. Callers retry after ESTALE, and the
         * retry would seem to succeed, so report EIO.
         */
        if (errno == ESTALE)
            errno = EIO;
        if (verb != NULL)
            error_set_errno(file->error,
                            file->code == ERROR_IO ? error_classify(ERROR_IO) : file->code,
                            "cannot %s %s", verb, file->what);
    }
    sync_forget_files(syncer);
}

void sync_file_later(struct syncer *syncer, struct unsynced file)
{
    if (syncer->file_count == SYNC_BATCH)
        sync_files(syncer);
    syncer->files[syncer->file_count++] = file;
}

void sync_forget_files(struct syncer *syncer)
{
    while (syncer->file_count > 0)
        fd_release(&syncer->files[--syncer->file_count].fd);
}

/* fsync(2) refuses an O_PATH descriptor, so replace it with a readable one of the same number. */
static bool make_readable(struct directory *directory)
{
    AUTO_CLOSE int fd = fd_open(directory->fd, ".", O_RDONLY | O_DIRECTORY, 0);
    return fd >= 0 && RETRY(dup3(fd, directory->fd, O_CLOEXEC)) >= 0;
}

void sync_directory_later(struct syncer *syncer, struct directory *directory, int neighbour)
{
    if (syncer->off || directory->dirty)
        return;
    directory->known_readable = directory->known_readable || make_readable(directory);
    if (!directory->known_readable)
        directory->sync_fd = neighbour >= 0
                                 ? fd_duplicate(neighbour)
                                 : fd_open(directory->fd, ".", O_TMPFILE | O_WRONLY, S_IRUSR);
    directory->dirty = true;
    directory->next_dirty = syncer->dirty;
    syncer->dirty = directory;
}

/* Fails with EINVAL if this directory cannot be synced by any means. */
static int sync_directory(struct directory *directory)
{
    AUTO_CLOSE int neighbour = fd_take(&directory->sync_fd);
    if (directory->removed)
        return 0;
    if (directory->known_readable)
        return RETRY(fsync(directory->fd));
    errno = EINVAL;
    return neighbour < 0 ? -1 : RETRY(syncfs(neighbour));
}

int sync_directories(struct syncer *syncer)
{
    int errnum = 0;
    while (syncer->dirty != NULL) {
        struct directory *directory = syncer->dirty;
        syncer->dirty = directory->next_dirty;
        directory->dirty = false;
        if (sync_directory(directory) == 0)
            continue;
        if (errno == EINVAL)
            syncer->skipped_directory = true;
        else if (errnum == 0)
            errnum = errno;
    }
    errno = errnum;
    return errnum == 0 ? 0 : -1;
}

bool syncs_hold(const struct syncer *syncer)
{
    return !syncer->off && !syncer->skipped_directory;
}

int sync_check_intact(int fd)
{
    if (RETRY(sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE)) == 0)
        return 0;
    /* A disk's error can be almost any number; these are about the call itself. */
    if (errno == ENOSYS || errno == EPERM || errno == EACCES || errno == EINVAL ||
        errno == EOPNOTSUPP)
        return 0;
    /*
     * The kernel reports the error only once. Report EIO, so that no caller takes it for a refusal
     * and tries another place.
     */
    if (!errno_is_no_space(errno))
        errno = EIO;
    return -1;
}
