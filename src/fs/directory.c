#include "fs/directory.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

static int compare(const void *left, const void *right)
{
    const struct node *a = &((const struct directory *)left)->node;
    const struct node *b = &((const struct directory *)right)->node;
    const int order = node_order(a, b);
    return order != 0 ? order : (a->mount_id > b->mount_id) - (a->mount_id < b->mount_id);
}

struct directory *directory_find(const struct directories *table, const struct node *node)
{
    struct directory *const *known =
        tfind(&(struct directory){.node = *node}, &table->index, compare);
    return known != NULL ? *known : NULL;
}

struct directory *directory_share(struct directories *table, int fd, const struct object *object)
{
    const struct directory wanted = {.fd = fd, .node = object->node, .sync_fd = -1};
    struct directory *directory = directory_find(table, &object->node);
    if (directory != NULL) {
        fd_release(&fd);
    } else {
        directory = copy_bytes(&wanted, sizeof wanted);
        /* The abilities may cost a read of the mount table, so neighbours share them. */
        const struct directory *last = table->last;
        const bool same_mount = last != NULL && last->node.mount_id != 0 &&
                                last->node.mount_id == object->node.mount_id;
        directory->can = same_mount ? last->can : abilities_of(object);
        directory->serial = last != NULL ? last->serial + 1 : 0;
        table->last = directory;
        if (tsearch(directory, &table->index, compare) == NULL)
            memory_exhausted();
    }
    directory->node = object->node;
    directory->removed = false; /* a server may give its number to another */
    free(directory->path);
    directory->path = root_real_path(object->root, object->path);
    return directory;
}

static struct directory *adopt(struct directories *table, int opened, const char *path)
{
    AUTO_CLOSE int fd = opened;
    AUTO(object_release) struct object object = {0};
    return fd < 0 || object_of(fd, path, false, &object) < 0
               ? NULL
               : directory_share(table, fd_take(&fd), &object);
}

struct directory *directory_open(struct directories *table, const char *path, int flags)
{
    return adopt(table, fd_open(AT_FDCWD, path, O_PATH | O_DIRECTORY | flags, 0), path);
}

struct directory *directory_open_from(struct directories *table, const struct directory *from,
                                      const char *path)
{
    AUTO_FREE char *start = copy_string(from != NULL ? from->path : "/");
    const char *rest = path + strspn(path, "/");
    while (text_starts_with(rest, "../") || strcmp(rest, "..") == 0) {
        char *slash = strrchr(start, '/');
        if (slash != NULL)
            slash[slash == start] = '\0';
        rest += 2 + strspn(rest + 2, "/");
    }
    AUTO_FREE char *shown = rest[0] != '\0' ? path_join(start, rest) : copy_string(start);
    AUTO_CLOSE int root = from == NULL ? fd_open(AT_FDCWD, "/", O_PATH | O_DIRECTORY, 0) : -1;
    if (from == NULL && root < 0)
        return NULL;
    return adopt(table, fd_open_below(from != NULL ? from->fd : root, path, O_PATH | O_DIRECTORY),
                 shown);
}

char *directory_path_between(const struct directory *from, const struct directory *to)
{
    AUTO_FREE char *source = path_join(from->path, "");
    AUTO_FREE char *goal = path_join(to->path, "");
    size_t common = 0;
    for (size_t i = 0; source[i] != '\0' && source[i] == goal[i]; i++)
        common = source[i] == '/' ? i + 1 : common;
    char *path = copy_string("");
    for (const char *rest = source + common; *rest != '\0'; rest++)
        text_append(&path, "%s", *rest == '/' ? "../" : "");
    text_append(&path, "%s", goal + common);
    if (path[0] == '\0')
        text_append(&path, "./");
    path[strlen(path) - 1] = '\0';
    return path;
}

/* A remote client may answer a listing from its cache. */
void directory_list(struct directory *directory, const char *prefix)
{
    enum {
        FEWEST_LOOKERS = 8,
        BYTES_PER_LOOKER = 1024
    };
    const size_t lookers = directory->lookers;
    directory->lookers = 0;
    if (lookers < FEWEST_LOOKERS || directory->can.remote ||
        (uintmax_t)directory->node.size / BYTES_PER_LOOKER > lookers)
        return;
    AUTO(dir_release) struct dir *listing = dir_open(directory->fd, ".");
    while (listing != NULL) {
        errno = 0;
        const char *name = dir_next_name(listing);
        if (name == NULL)
            break;
        if (!text_starts_with(name, prefix))
            continue;
        directory->hidden = grow(directory->hidden, directory->hidden_count, sizeof(char *));
        directory->hidden[directory->hidden_count++] = copy_string(name);
    }
    directory->listed = listing != NULL && errno == 0;
    if (directory->hidden_count > 0)
        qsort(directory->hidden, directory->hidden_count, sizeof(char *), text_order);
}

void directory_forget_listing(struct directory *directory)
{
    while (directory->hidden_count > 0)
        free(directory->hidden[--directory->hidden_count]);
    free(TAKE(directory->hidden));
    directory->listed = false;
}

int directory_look(const struct directory *directory, const char *name, struct node *node)
{
    const bool absent =
        directory->listed &&
        (directory->hidden_count == 0 || bsearch(&name, directory->hidden, directory->hidden_count,
                                                 sizeof(char *), text_order) == NULL);
    errno = ENOENT;
    return absent ? -1 : node_at(directory->fd, name, node);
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
    table->last = NULL;
}
