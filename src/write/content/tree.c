#include "write/content/tree.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

static void add(struct tree *tree, struct tree_item item)
{
    tree->items = grow(tree->items, tree->count, sizeof item);
    tree->items[tree->count++] = item;
}

static struct tree_item item_of(char *relative, const struct node *node,
                                const struct tree_directory *directory)
{
    return (struct tree_item){relative,    node->mode, node->device,
                              node->inode, node->born, directory};
}

int tree_open(int top, const struct tree_item *item, struct node *node)
{
    AUTO_CLOSE int fd = fd_open_below(top, item->relative != NULL ? item->relative : "",
                                      O_RDONLY | (S_ISDIR(item->mode) ? O_DIRECTORY : O_NONBLOCK));
    if (fd < 0 && (errno == ELOOP || errno == ENOTDIR))
        errno = ESTALE;
    if (fd < 0 || node_of(fd, node) < 0)
        return -1;
    errno = ESTALE;
    const bool same = node->device == item->device && node->inode == item->inode &&
                      node_same_time(node->born, item->born) &&
                      (node->mode & S_IFMT) == (item->mode & S_IFMT);
    return same ? fd_take(&fd) : -1;
}

bool tree_fail(struct error *error, const char *verb, const char *top, const struct tree_item *item)
{
    const int errnum = errno;
    AUTO_FREE char *path = tree_item_path(top, item);
    errno = errnum;
    if (errnum != ESTALE)
        return fail_errno(error, ERROR_INPUT_FAILED, "cannot %s %s", verb, path);
    return fail(error, ERROR_INPUT_FAILED, 0,
                "cannot %s %s: it has been replaced since the directory was listed", verb, path);
}

/* No target could have a path so long, and the limit keeps each descent from the top short. */
static struct dir *open_listing(int top, const struct tree_item *seen)
{
    if (seen->relative != NULL && strlen(seen->relative) >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return NULL;
    }
    struct node node;
    return dir_from_fd(RETRY_UNTIL_STOPPED(tree_open(top, seen, &node)));
}

/* Adds the directories that it holds to `waiting`, and the rest, with a run's own, to `tree`. */
static int list_one(int top, const struct tree_item *seen, struct tree *waiting, struct tree *tree,
                    struct tree_directories *directories)
{
    AUTO(dir_release) struct dir *listing = open_listing(top, seen);
    if (listing == NULL)
        return -1;
    const struct tree_directory facts = {seen->mode & (ACCESSPERMS | S_ISVTX), seen->directory};
    directories->all =
        resize(directories->all, directories->count + 1, sizeof(struct tree_directory *));
    const struct tree_directory *directory = directories->all[directories->count++] =
        copy_bytes(&facts, sizeof facts);

    for (;;) {
        errno = 0;
        const char *name = dir_next_name(listing);
        if (name == NULL)
            return errno == 0 ? 0 : -1;
        struct node node;
        if (node_at(listing->fd, name, &node) < 0) {
            if (errno == ENOENT)
                continue;
            return -1;
        }
        char *relative =
            seen->relative != NULL ? path_join(seen->relative, name) : copy_string(name);
        const bool descends = S_ISDIR(node.mode) && !temp_name_has_stem(name);
        add(descends ? waiting : tree, item_of(relative, &node, directory));
    }
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct tree_item *)a)->relative, ((const struct tree_item *)b)->relative);
}

bool tree_list(int top, const char *path, struct tree *tree, struct tree_directories *directories,
               struct error *error)
{
    struct node node;
    if (node_of(top, &node) < 0)
        return fail_errno(error, ERROR_INPUT_FAILED, "cannot list %s", path);
    AUTO(tree_release) struct tree waiting = {0};
    add(&waiting, item_of(NULL, &node, NULL));
    bool whole = true;
    for (size_t i = 0; i < waiting.count; i++) {
        const struct tree_item seen = waiting.items[i];
        if (list_one(top, &seen, &waiting, tree, directories) < 0 && whole)
            whole = tree_fail(error, "list", path, &seen);
    }
    if (tree->count > 0)
        qsort(tree->items, tree->count, sizeof *tree->items, by_path);
    return whole;
}

char *tree_item_path(const char *top, const struct tree_item *item)
{
    return item->relative != NULL ? path_join(top, item->relative) : copy_string(top);
}

const char *tree_item_name(const struct tree_item *item)
{
    const char *slash = strrchr(item->relative, '/');
    return slash != NULL ? slash + 1 : item->relative;
}

void tree_release(struct tree *tree)
{
    for (size_t i = 0; i < tree->count; i++)
        free(tree->items[i].relative);
    free(tree->items);
    *tree = (struct tree){0};
}

void tree_directories_release(struct tree_directories *directories)
{
    for (size_t i = 0; i < directories->count; i++)
        free(directories->all[i]);
    free(directories->all);
    *directories = (struct tree_directories){0};
}
