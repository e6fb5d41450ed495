#include "write/tree.h"

#include "base/fd.h"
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

static DIR *open_listing(const char *path, const struct tree_item *seen)
{
    AUTO(dir_release) DIR *listing = dir_open(AT_FDCWD, path);
    struct node node;
    if (listing == NULL || node_of(dirfd(listing), &node) < 0)
        return NULL;
    errno = ESTALE;
    return node.device == seen->device && node.inode == seen->inode ? TAKE(listing) : NULL;
}

/* Adds the directories that it holds to `waiting`, and the rest to `tree`. */
static int list_one(const char *path, const struct tree_item *seen, struct tree *waiting,
                    struct tree *tree, struct tree_directories *directories)
{
    AUTO(dir_release) DIR *listing = open_listing(path, seen);
    if (listing == NULL)
        return -1;
    const struct tree_directory facts = {seen->mode & (ACCESSPERMS | S_ISVTX), seen->directory};
    directories->all =
        resize(directories->all, directories->count + 1, sizeof(struct tree_directory *));
    const struct tree_directory *directory = directories->all[directories->count++] =
        copy_bytes(&facts, sizeof facts);

    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(listing);
        if (entry == NULL)
            return errno == 0 ? 0 : -1;
        const char *name = entry->d_name;
        struct node node;
        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
            continue;
        if (node_at(dirfd(listing), name, &node) < 0) {
            if (errno == ENOENT)
                continue;
            return -1;
        }
        char *relative =
            seen->relative != NULL ? path_join(seen->relative, name) : copy_string(name);
        add(S_ISDIR(node.mode) ? waiting : tree,
            (struct tree_item){relative, node.mode, node.device, node.inode, directory});
    }
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct tree_item *)a)->relative, ((const struct tree_item *)b)->relative);
}

bool tree_list(const char *path, const struct node *top, struct tree *tree,
               struct tree_directories *directories, struct error *error)
{
    AUTO(tree_release) struct tree waiting = {0};
    add(&waiting, (struct tree_item){NULL, top->mode, top->device, top->inode, NULL});
    for (size_t i = 0; i < waiting.count; i++) {
        const struct tree_item seen = waiting.items[i];
        AUTO_FREE char *full =
            seen.relative != NULL ? path_join(path, seen.relative) : copy_string(path);
        if (list_one(full, &seen, &waiting, tree, directories) < 0)
            return fail_errno(error, ERROR_INPUT_FAILED, "cannot list %s", full);
    }
    if (tree->count > 0)
        qsort(tree->items, tree->count, sizeof *tree->items, by_path);
    return true;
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
