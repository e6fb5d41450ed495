#include "write/content/tree.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "write/examine.h"
#include "write/file_limit.h"
#include "write/warnings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

struct lister {
    struct tree_top *top;
    struct node top_node;
    struct tree *tree;
    struct tree_directories *directories;
    struct error *error;
};

struct tree_top *tree_top_new(int fd, const char *path, const struct write_request *request,
                              struct context *context)
{
    const struct tree_top top = {{.fd = fd, .path = copy_string(path)}, request, context, false};
    return copy_bytes(&top, sizeof top);
}

void tree_top_free(struct tree_top *top)
{
    fd_release(&top->directory.fd);
    free(top->directory.path);
    free(top);
}

static bool follows_links(const struct tree_top *top)
{
    return top->request->dereferences && !top->is_target;
}

/* A file's number can pass to another file, so that alone would not do. */
static struct timespec birth_of(const struct node *node)
{
    return node->born.tv_sec != 0 ? node->born : node->modified;
}

static void describe(struct tree_item *item, const struct node *node)
{
    item->mode = node->mode;
    item->uid = node->uid;
    item->device = node->device;
    item->inode = node->inode;
    item->born = birth_of(node);
}

/* A directory's times say nothing: overlayfs gives it a new birth when a lock file is made in it.
 */
bool tree_item_is(const struct tree_item *item, const struct node *node)
{
    return node->device == item->device && node->inode == item->inode &&
           (node->mode & S_IFMT) == (item->mode & S_IFMT) &&
           (S_ISDIR(node->mode) || node_same_time(birth_of(node), item->born));
}

static bool fail_on(const struct tree_top *top, const struct tree_item *item, struct error *error)
{
    const int errnum = errno;
    const char *verb = S_ISDIR(item->mode) ? "list" : "read";
    AUTO_FREE char *path = tree_item_path(top->directory.path, item);
    errno = errnum;
    if (errnum != ESTALE)
        return fail_errno(error, ERROR_INPUT_FAILED, "cannot %s %s", verb, path);
    return fail(error, ERROR_INPUT_FAILED, 0,
                "cannot %s %s: it has been replaced since the directory was listed", verb, path);
}

/* Walks to what an item's links lead to, which must exist. */
static bool follow(struct tree_top *top, const struct tree_item *item, struct walk *walk,
                   struct error *error)
{
    struct target source = target_new(item->relative, top->request, top->context);
    source.anchor = &top->directory;
    if (target_walk(&source, source.path, PATH_OF_SOURCE, walk)) {
        if (walk->followed_link && top->request->symlinks == SYMLINKS_REFUSE)
            error_set(&source.error, ERROR_SYMLINK_REFUSED, 0, "--symlinks=refuse forbids it");
        else if (walk->end != WALK_FOUND)
            error_set(&source.error, ERROR_INPUT_FAILED, ENOENT, "%s does not exist",
                      walk->target.path);
    } else if (source.moved != NULL) {
        target_fail_moved(&source);
    }
    const bool followed = source.error.code == ERROR_NONE;
    AUTO_FREE char *path = tree_item_path(top->directory.path, item);
    if (!followed)
        error_set(error, source.error.code, source.error.errnum, "cannot follow %s: %s", path,
                  source.error.message);
    if (source.error.hint != NULL)
        error_hint(error, "%s", source.error.hint);
    target_release(&source);
    return followed;
}

/* A source's directory is entered before any lock is taken, so its birth does count. */
static bool is_still_there(const struct tree_top *top, const struct tree_item *item,
                           const struct node *node)
{
    return tree_item_is(item, node) &&
           (top->is_target || node->born.tv_sec == 0 || node_same_time(node->born, item->born));
}

int tree_open(struct tree_top *top, const struct tree_item *item, struct node *node,
              struct error *error)
{
    const int flags = O_RDONLY | O_NONBLOCK | (S_ISDIR(item->mode) ? O_DIRECTORY : 0);
    const bool follows = follows_links(top) && item->relative != NULL;
    AUTO(walk_release) struct walk walk = WALK_INIT;
    if (follows && !follow(top, item, &walk, error))
        return -1;

    errno = ESTALE;
    AUTO_CLOSE int fd =
        !follows                                ? RETRY_UNTIL_STOPPED(fd_open_below(
                       top->directory.fd, item->relative != NULL ? item->relative : "", flags))
        : tree_item_is(item, &walk.target.node) ? walk_open(&walk, flags)
                                                : -1;
    if (fd >= 0 && node_of(fd, node) == 0) {
        if (is_still_there(top, item, node))
            return fd_take(&fd);
        errno = ESTALE;
    } else if (errno == ELOOP || errno == ENOTDIR) {
        errno = ESTALE;
    }
    (void)fail_on(top, item, error);
    return -1;
}

/* A link in the target may stand in for a directory that the user means to keep. */
static bool is_excluded(const struct lister *lister, const struct tree_item *item)
{
    const bool as_directory =
        S_ISDIR(item->mode) || (lister->top->is_target && S_ISLNK(item->mode));
    return patterns_match(&lister->top->request->exclude,
                          (struct candidate){tree_item_name(item), item->relative, as_directory});
}

static bool add_entry(const struct lister *lister, int fd, const char *name, struct tree_item *item)
{
    struct tree_top *top = lister->top;
    struct tree *tree = lister->tree;
    struct node node;
    if (node_at(fd, name, &node) < 0)
        return errno == ENOENT || fail_on(top, item, lister->error);
    describe(item, &node);

    if (text_starts_with(name, TEMP_PREFIX) && (!S_ISDIR(node.mode) || temp_name_has_stem(name))) {
        tree->working = grow(tree->working, tree->working_count, sizeof *tree->working);
        tree->working[tree->working_count++] = TAKE(item->relative);
        return true;
    }
    if (S_ISLNK(node.mode) && follows_links(top) && !is_excluded(lister, item)) {
        AUTO(walk_release) struct walk walk = WALK_INIT;
        if (!follow(top, item, &walk, lister->error))
            return false;
        describe(item, &walk.target.node);
        item->is_followed = true;
    }
    if (is_excluded(lister, item) ||
        (top->is_target && node_crosses_mount(&lister->top_node, &node))) {
        tree_directory_stays(item->directory);
        return true;
    }
    if (S_ISLNK(item->mode) && !top->is_target && (item->link = link_read(fd, name)) == NULL)
        return fail_on(top, item, lister->error);

    item->directory->holds_members = true;
    tree->items = grow(tree->items, tree->count, sizeof *item);
    tree->items[tree->count++] = *item;
    *item = (struct tree_item){0};
    return file_limit_allows(top->context, tree->count, lister->error);
}

static bool may_enter(const struct lister *lister, const struct tree_item *item)
{
    const char *top = lister->top->directory.path;
    AUTO_FREE char *path = tree_item_path(top, item);
    for (const struct tree_directory *above = item->directory; above != NULL; above = above->parent)
        if (follows_links(lister->top) && above->device == item->device &&
            above->inode == item->inode)
            return fail(lister->error, ERROR_SYMLINK_REFUSED, ELOOP,
                        "cannot follow %s: it leads back to a directory that holds it, in a loop",
                        path);
    if (item->directory != NULL && item->directory->depth >= TREE_DEEPEST)
        return fail(lister->error, ERROR_INPUT_FAILED, 0,
                    "cannot list %s: its directories lie more than %d deep", top, TREE_DEEPEST);
    errno = ENAMETOOLONG; /* no target could have a path so long */
    return item->relative == NULL || strlen(item->relative) < PATH_MAX
               ? check_not_stopped(lister->error)
               : fail_on(lister->top, item, lister->error);
}

/* Returns NULL after a failure. `item` is a copy, since the tree's items move as they grow. */
static struct tree_directory *enter(const struct lister *lister, struct tree_item item)
{
    struct node node;
    AUTO(dir_release)
    struct dir *listing = may_enter(lister, &item)
                              ? dir_from_fd(tree_open(lister->top, &item, &node, lister->error))
                              : NULL;
    if (listing == NULL)
        return NULL;

    struct tree_directories *known = lister->directories;
    const struct tree_directory facts = {
        item.directory, item.mode & (ACCESSPERMS | S_ISVTX), item.device, item.inode,
        .depth = item.directory != NULL ? item.directory->depth + 1 : 0};
    known->all = grow(known->all, known->count, sizeof(struct tree_directory *));
    struct tree_directory *directory = known->all[known->count++] =
        copy_bytes(&facts, sizeof facts);

    for (;;) {
        errno = 0;
        const char *name = dir_next_name(listing);
        if (name == NULL)
            return errno == 0 || fail_on(lister->top, &item, lister->error) ? directory : NULL;
        AUTO(tree_item_release)
        struct tree_item entry = {item.relative != NULL ? path_join(item.relative, name)
                                                        : copy_string(name),
                                  .directory = directory};
        if (!add_entry(lister, listing->fd, name, &entry))
            return NULL;
    }
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct tree_item *)a)->relative, ((const struct tree_item *)b)->relative);
}

bool tree_list(struct tree_top *top, struct tree *tree, struct tree_directories *directories,
               struct error *error)
{
    struct lister lister = {top, .tree = tree, .directories = directories, .error = error};
    struct tree_item whole = {.mode = S_IFDIR};
    if (node_of(top->directory.fd, &lister.top_node) < 0)
        return fail_on(top, &whole, error);
    describe(&whole, &lister.top_node);
    if (enter(&lister, whole) == NULL)
        return false;

    for (size_t i = 0; i < tree->count; i++) {
        if (!S_ISDIR(tree->items[i].mode))
            continue;
        struct tree_directory *directory = enter(&lister, tree->items[i]);
        if (directory == NULL)
            return false;
        tree->items[i].itself = directory;
    }
    if (tree->count > 0)
        qsort(tree->items, tree->count, sizeof *tree->items, by_path);
    if (tree->working_count > 0)
        qsort(tree->working, tree->working_count, sizeof *tree->working, text_order);
    return true;
}

const struct tree_item *tree_find(const struct tree *tree, char *relative)
{
    return tree->count > 0 ? bsearch(&(struct tree_item){.relative = relative}, tree->items,
                                     tree->count, sizeof *tree->items, by_path)
                           : NULL;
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

void tree_directory_stays(struct tree_directory *directory)
{
    for (; directory != NULL && !directory->stays; directory = directory->parent)
        directory->stays = true;
}

void tree_item_release(struct tree_item *item)
{
    free(TAKE(item->relative));
    free(TAKE(item->link));
}

void tree_release(struct tree *tree)
{
    for (size_t i = 0; i < tree->count; i++)
        tree_item_release(&tree->items[i]);
    free(tree->items);
    strings_free(tree->working, tree->working_count);
    *tree = (struct tree){0};
}

void tree_directories_release(struct tree_directories *directories)
{
    for (size_t i = 0; i < directories->count; i++)
        free(directories->all[i]);
    free(directories->all);
    *directories = (struct tree_directories){0};
}
