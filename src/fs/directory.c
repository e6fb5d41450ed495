#include "fs/directory.h"

#include "base/fd.h"

#include <fcntl.h>
#include <search.h>
#include <stdlib.h>

static int compare(const void *left, const void *right)
{
    const struct node *a = &((const struct directory *)left)->node;
    const struct node *b = &((const struct directory *)right)->node;
    const int order = node_order(a, b);
    return order != 0 ? order : (a->mount_id > b->mount_id) - (a->mount_id < b->mount_id);
}

struct directory *directory_share(struct directories *table, int fd, const struct object *object)
{
    const struct directory wanted = {.fd = fd, .node = object->node, .sync_fd = -1};
    struct directory *const *known = tfind(&wanted, &table->index, compare);
    struct directory *directory = known != NULL ? *known : copy_bytes(&wanted, sizeof wanted);
    if (known != NULL) {
        fd_release(&fd);
    } else {
        directory->can = abilities_of(object);
        if (tsearch(directory, &table->index, compare) == NULL)
            memory_exhausted();
    }
    directory->node = object->node;
    free(directory->path);
    directory->path = root_real_path(object->root, object->path);
    return directory;
}

struct directory *directory_open(struct directories *table, const char *path, int flags)
{
    AUTO_CLOSE int fd = fd_open(AT_FDCWD, path, O_PATH | O_DIRECTORY | flags, 0);
    AUTO(object_release) struct object object = {0};
    return fd < 0 || object_of(fd, path, false, &object) < 0
               ? NULL
               : directory_share(table, fd_take(&fd), &object);
}

unsigned directory_made_depth(const struct directory *directory)
{
    unsigned depth = 0;
    for (; directory->made_in != NULL; directory = directory->made_in)
        depth++;
    return depth;
}

static void release(void *entry)
{
    struct directory *directory = entry;
    fd_release(&directory->fd);
    fd_release(&directory->sync_fd);
    free(directory->path);
    free(directory);
}

void directories_release(struct directories *table)
{
    tdestroy(TAKE(table->index), release);
}
