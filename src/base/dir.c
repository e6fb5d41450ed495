#include "base/dir.h"

#include "base/fd.h"
#include "base/parse.h"
#include "base/signals.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    BUFFER_SIZE = 32 * 1024
};

struct dir *dir_from_fd(int fd)
{
    if (fd < 0)
        return NULL;
    const struct dir dir = {.fd = fd, .buffer = resize(NULL, BUFFER_SIZE, 1)};
    return copy_bytes(&dir, sizeof dir);
}

struct dir *dir_open(int directory, const char *name)
{
    return dir_from_fd(fd_open(directory, name, O_RDONLY | O_DIRECTORY, 0));
}

void dir_release(struct dir **dir)
{
    const int saved = errno;
    if (*dir != NULL) {
        fd_release(&(*dir)->fd);
        free((*dir)->buffer);
        free((*dir)->next_name);
        free(TAKE(*dir));
    }
    errno = saved;
}

bool name_is_dots(const char *name)
{
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
}

/* The entry that dir_next_buffered() would return. */
static const struct dirent64 *current(struct dir *dir)
{
    while (dir->offset < dir->size) {
        const struct dirent64 *entry = (const void *)(dir->buffer + dir->offset);
        if (!name_is_dots(entry->d_name))
            return entry;
        dir->offset += entry->d_reclen;
    }
    return NULL;
}

int dir_fill(struct dir *dir)
{
    const int saved = errno;
    while (dir->fd >= 0 && current(dir) == NULL) {
        const ssize_t size = RETRY(getdents64(dir->fd, dir->buffer, BUFFER_SIZE));
        /* ENOENT means that the directory was removed, which readdir(3) too takes for its end. */
        if (size < 0 && errno != ENOENT)
            return -1;
        if (size <= 0)
            break;
        dir->size = (size_t)size;
        dir->offset = 0;
    }
    errno = saved;
    return dir->offset < dir->size;
}

const struct dirent64 *dir_next_buffered(struct dir *dir)
{
    const struct dirent64 *entry = current(dir);
    if (entry != NULL) {
        dir->offset += entry->d_reclen;
        dir->position = entry->d_off;
    }
    return entry;
}

const char *dir_next_name(struct dir *dir)
{
    return dir != NULL && dir_fill(dir) > 0 ? dir_next_buffered(dir)->d_name : NULL;
}

int dir_next_number(struct dir *dir)
{
    long long number = 0;
    for (const char *name; (name = dir_next_name(dir)) != NULL;)
        if (parse_number(name, INT_MAX, &number))
            return (int)number;
    return -1;
}

void dir_suspend(struct dir *dir)
{
    if (dir->fd < 0)
        return;
    const int more = dir_fill(dir);
    /* No entry has the empty name, so after an error dir_resume() starts from the beginning. */
    dir->next_name = more != 0 ? copy_string(more > 0 ? current(dir)->d_name : "") : NULL;
    fd_release(&dir->fd);
    free(TAKE(dir->buffer));
    dir->size = dir->offset = 0;
}

static int seek(struct dir *dir, off_t position)
{
    dir->position = position;
    dir->size = dir->offset = 0;
    return lseek(dir->fd, position, SEEK_SET) < 0 ? -1 : 0;
}

/* Returns whether `name` comes after `start`. If so, it is the next entry. */
static int skip_to(struct dir *dir, const char *name, off_t start)
{
    int more = seek(dir, start);
    while (more >= 0 && (more = dir_fill(dir)) > 0) {
        const struct dirent64 *entry = current(dir);
        if (entry != NULL && strcmp(entry->d_name, name) == 0)
            break;
        (void)dir_next_buffered(dir);
    }
    return more;
}

/*
 * On overlayfs and FUSE a position is a mere count, which shifts when earlier entries are removed.
 * So the next entry is sought by name, and if it is gone, everything is listed again.
 */
int dir_resume(struct dir *dir, int fd)
{
    if (fd < 0)
        return -1;
    dir->fd = fd;
    dir->buffer = resize(dir->buffer, BUFFER_SIZE, 1);
    int found = dir->next_name != NULL ? skip_to(dir, dir->next_name, dir->position) : true;
    if (found == false)
        found = skip_to(dir, dir->next_name, 0);
    if (found < 0 || seek(dir, found ? dir->position : 0) < 0) {
        fd_release(&dir->fd);
        dir->size = dir->offset = 0;
        return -1;
    }
    free(TAKE(dir->next_name));
    return 0;
}
