#include "fs/walk.h"

#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    MAX_LINKS = 40, /* the kernel's limit */
    LEASE_POLL_MILLISECONDS = 20,
    LEASE_POLLS = 50 * 1000 / LEASE_POLL_MILLISECONDS, /* the kernel breaks a lease after 45 s */
};

/* While it runs, walk->fd and walk->target are the object reached so far. */
struct walker {
    struct walk *walk;
    struct walk_options options;
    char *text;       /* the path, with the links met so far spliced in */
    const char *rest; /* the part of it still to walk */
    size_t unspliced; /* this many bytes at its end are those of the path itself */
    unsigned links;
};

/* A directory to start from, in place of the root or the current one. */
struct start {
    int fd;
    const char *path;
};

static int describe_mount(int fd, bool in_full, struct object *object)
{
    const struct root *root = object->root;
    struct mount *mount = &object->mount;
    if (mount_of(fd, mount) < 0)
        return -1;
    if (root != NULL && root->ignores_own_mount && object->node.mount_id == root->node.mount_id)
        mount->read_only = mount->no_exec = mount->no_dev = mount->no_follow = false;
    if (in_full) {
        object->mount_entry = mount_table_find(root, fd, &object->node);
        mount->writable_elsewhere =
            mount->read_only && object->mount_entry->file_system_is_writable;
    }
    return 0;
}

int object_describe(int fd, const struct object *neighbour, bool read_acl, struct object *object)
{
    if (node_at(fd, "", &object->node) < 0)
        return -1;
    if (neighbour != NULL)
        object->root = neighbour->root;
    if (neighbour != NULL && neighbour->node.mount_id != 0 &&
        neighbour->node.mount_id == object->node.mount_id) {
        object->mount = neighbour->mount;
        object->mount_entry = neighbour->mount_entry;
    } else if (describe_mount(fd, read_acl, object) < 0) {
        return -1;
    }
    if (read_acl && !S_ISLNK(object->node.mode))
        object->acl = acl_read(fd, ACL_ACCESS_ATTRIBUTE);
    return 0;
}

int object_of(int fd, const char *path, bool read_acl, struct object *object)
{
    *object = (struct object){0};
    if (object_describe(fd, NULL, read_acl, object) < 0)
        return -1;
    object->path = copy_string(path);
    return 0;
}

struct object object_copy(const struct object *object)
{
    struct object copy = *object;
    copy.path = copy_string(object->path);
    copy.acl = acl_copy(&object->acl);
    return copy;
}

bool object_was_removed(const struct object *object)
{
    return object->node.links == 0 && object->mount.kind == MOUNT_LOCAL;
}

void object_release(struct object *object)
{
    free(object->path);
    acl_release(&object->acl);
    *object = (struct object){0};
}

/* Moves the object reached so far into `steps`. */
static void push_step(struct walk *walk, enum step_kind kind, bool last_component)
{
    walk->steps = resize(walk->steps, walk->step_count + 1, sizeof *walk->steps);
    walk->steps[walk->step_count++] = (struct step){kind, walk->target, last_component};
    walk->target = (struct object){0};
}

const struct object *walk_directory(const struct walk *walk)
{
    const struct step *last = &walk->steps[walk->step_count - 1];
    return last->kind == STEP_SEARCH ? &last->object : &last[-1].object;
}

/* Makes `fd`, the result of an open, the object reached so far. Takes over `path`. */
static int set_current(struct walker *walker, int fd, char *path)
{
    struct walk *walk = walker->walk;
    fd_release(&walk->fd);
    walk->fd = fd;
    walk->target.path = path;
    walk->target.root = walker->options.root;
    const struct object *neighbour = walk->step_count > 0 ? walk_directory(walk) : NULL;
    return fd < 0 ? -1 : object_describe(fd, neighbour, walker->options.read_acls, &walk->target);
}

static int start_at(struct walker *walker, struct start start)
{
    char *path = copy_string(start.path);
    return set_current(walker, fd_duplicate(start.fd), path);
}

static int start_at_root(struct walker *walker)
{
    if (walker->options.root != NULL)
        return start_at(walker, (struct start){walker->options.root->fd, "/"});
    char *path = copy_string("/");
    return set_current(walker, fd_open(AT_FDCWD, "/", O_PATH, 0), path);
}

static int start_at_cwd(struct walker *walker)
{
    const struct root *root = walker->options.root;
    if (root != NULL)
        return start_at(walker, (struct start){root->start_fd, root->start_path});
    char *path = getcwd(NULL, 0);
    if (path == NULL)
        path = copy_string(".");
    /*
     * Opening "." takes search permission. /proc/self/cwd does not, so the error can still name the
     * directory that refuses.
     */
    int fd = fd_open(AT_FDCWD, ".", O_PATH, 0);
    if (fd < 0 && errno == EACCES) {
        fd = fd_open(AT_FDCWD, "/proc/self/cwd", O_PATH, 0);
        errno = EACCES;
    }
    return set_current(walker, fd, path);
}

/* The path holds no links, so ".." may be resolved as text. */
static char *path_after(const char *directory, const char *name)
{
    const char *slash = strrchr(directory, '/');
    if (strcmp(name, ".") == 0)
        return copy_string(directory);
    if (strcmp(name, "..") != 0 || slash == NULL || strcmp(slash, "/..") == 0)
        return path_join(directory, name);
    return text_format("%.*s", slash == directory ? 1 : (int)(slash - directory), directory);
}

static bool is_root(const struct root *root, const struct node *node)
{
    return root != NULL && node_same(node, &root->node) && !node_crosses_mount(node, &root->node);
}

/*
 * Opens "..", whose path is `path`, under a root. In an image the real ".." is never opened: it
 * would lead out of a directory that had been moved away meanwhile.
 */
static int open_parent(const struct walk *walk, const struct root *root, const char *path)
{
    if (!root_is_image(root))
        return fd_open(walk->directory_fd, is_root(root, &walk_directory(walk)->node) ? "." : "..",
                       O_PATH, 0);
    AUTO_CLOSE int searched = fd_open(walk->directory_fd, ".", O_PATH, 0);
    const int fd = searched >= 0 ? fd_open_below(root->fd, path, O_PATH | O_DIRECTORY) : -1;
    if (fd < 0 && (errno == ENOENT || errno == ENOTDIR))
        errno = ESTALE;
    return fd;
}

/* Looks the next component up in the directory reached so far. */
static int look_up_next(struct walker *walker)
{
    struct walk *walk = walker->walk;
    if (!S_ISDIR(walk->target.node.mode)) {
        errno = ENOTDIR;
        return -1;
    }
    push_step(walk, STEP_SEARCH, false);
    fd_release(&walk->directory_fd);
    walk->directory_fd = fd_take(&walk->fd);
    walk->nameless = false;
    walk->dangles = strlen(walker->rest) > walker->unspliced;

    const size_t length = strcspn(walker->rest, "/");
    AUTO_FREE char *name = text_format("%.*s", (int)length, walker->rest);
    const size_t slashes = strspn(walker->rest + length, "/");
    walker->rest += length + slashes;
    if (*walker->rest == '\0' && slashes > 0)
        walk->wants_directory = true;
    *(char *)mempcpy(walk->name, name, length < NAME_MAX ? length : NAME_MAX) = '\0';

    char *path = path_after(walk_directory(walk)->path, name);
    if (walker->options.root != NULL && strcmp(name, "..") == 0) {
        /* In an image, end on ".", so that walk_open() never opens the real ".." by name. */
        const int parent = open_parent(walk, walker->options.root, path);
        if (root_is_image(walker->options.root) && *walker->rest == '\0')
            walker->rest = ".";
        return set_current(walker, parent, path);
    }
    /* O_DIRECTORY triggers automounts, as passing through a directory would. */
    int fd = -1;
    if (slashes > 0)
        fd = fd_open(walk->directory_fd, name, O_PATH | O_NOFOLLOW | O_DIRECTORY, 0);
    if (slashes == 0 || (fd < 0 && errno == ENOTDIR))
        fd = fd_open(walk->directory_fd, name, O_PATH | O_NOFOLLOW, 0);
    return set_current(walker, fd, path);
}

/* Follows the link reached so far. */
static int follow_link(struct walker *walker)
{
    struct walk *walk = walker->walk;
    if (++walker->links > MAX_LINKS || walk->target.mount.no_follow ||
        strlen(walker->rest) < walker->options.literal_tail) {
        errno = ELOOP;
        return -1;
    }
    walk->followed_link = true;

    /* The text of /proc/PID/root, cwd or fd/N need not be where the link leads. */
    const struct root *root = walker->options.root;
    if (walk->target.mount.kind == MOUNT_PROC && !root_is_image(root)) {
        const bool means_process = root != NULL && (strcmp(walk->name, "self") == 0 ||
                                                    strcmp(walk->name, "thread-self") == 0);
        char *path = copy_string(walk->target.path);
        push_step(walk, STEP_FOLLOW, *walker->rest == '\0');
        walk->nameless = true;
        return set_current(walker,
                           means_process ? fd_duplicate(root->process_fd)
                                         : fd_open(walk->directory_fd, walk->name, O_PATH, 0),
                           path);
    }

    AUTO_FREE char *link = link_read(walk->fd, "");
    if (link == NULL)
        return -1;
    push_step(walk, STEP_FOLLOW, *walker->rest == '\0');

    char *text = *walker->rest != '\0' ? path_join(link, walker->rest) : copy_string(link);
    walker->unspliced = MIN(walker->unspliced, strlen(walker->rest));
    free(walker->text);
    walker->text = text;
    walker->rest = text + strspn(text, "/");
    if (text[0] == '/') {
        strcpy(walk->name, ".");
        return start_at_root(walker);
    }
    fd_release(&walk->fd);
    walk->fd = fd_take(&walk->directory_fd);
    walk->target = object_copy(walk_directory(walk));
    return 0;
}

static int walk_to_end(struct walker *walker, const struct start *start)
{
    struct walk *walk = walker->walk;
    const int started = start != NULL            ? start_at(walker, *start)
                        : walker->text[0] == '/' ? start_at_root(walker)
                                                 : start_at_cwd(walker);
    if (started < 0)
        return -1;

    /* A path that ends at "/" gets a look-up of ".", so that every target has a directory. */
    do {
        if (*walker->rest == '\0')
            walker->rest = ".";
        if (look_up_next(walker) < 0)
            return -1;
        const bool is_last = *walker->rest == '\0' && !walk->wants_directory;
        if (S_ISLNK(walk->target.node.mode) && !(is_last && walker->options.keep_last_link)) {
            if (follow_link(walker) < 0)
                return -1;
        }
    } while (*walker->rest != '\0' ||
             (walk->steps[walk->step_count - 1].kind == STEP_FOLLOW && !walk->nameless));

    if (walk->wants_directory && !S_ISDIR(walk->target.node.mode)) {
        errno = ENOTDIR;
        return -1;
    }
    return 0;
}

static struct walk walk_from(const struct start *start, const char *path,
                             struct walk_options options)
{
    struct walk walk = WALK_INIT;
    if (path[0] == '\0' || strlen(path) >= PATH_MAX) {
        walk.end = WALK_FAILED;
        walk.errnum = path[0] == '\0' ? ENOENT : ENAMETOOLONG;
        walk.target.path = copy_string(path);
        walk.target.root = options.root;
        return walk;
    }

    struct walker walker = {
        .walk = &walk, .options = options, .text = copy_string(path), .unspliced = strlen(path)};
    walker.rest = walker.text + strspn(path, "/");
    if (walk_to_end(&walker, start) < 0) {
        walk.errnum = errno;
        walk.end = errno != ENOENT || walk.step_count == 0 ? WALK_FAILED
                   : *walker.rest == '\0'                  ? WALK_MISSING
                                                           : WALK_PARENT_MISSING;
        fd_release(&walk.fd);
        if (*walker.rest != '\0') {
            AUTO_FREE char *reached = walk.target.path;
            walk.target.path = path_join(reached, walker.rest);
        }
    }
    free(walker.text);
    return walk;
}

struct walk walk_path(const char *path, struct walk_options options)
{
    return walk_from(NULL, path, options);
}

struct walk walk_at(int directory, const char *directory_path, const char *path,
                    struct walk_options options)
{
    return walk_from(&(struct start){directory, directory_path}, path, options);
}

struct walk walk_name(int directory, const char *path, const char *name)
{
    return walk_at(directory, path, name, (struct walk_options){.keep_last_link = true});
}

struct walk walk_sibling(const struct walk *walk, const char *name)
{
    const struct object *directory = walk_directory(walk);
    return walk_from(&(struct start){walk->directory_fd, directory->path}, name,
                     (struct walk_options){.keep_last_link = true, .root = directory->root});
}

void walk_forget_route(struct walk *walk)
{
    if (walk->followed_link || walk->step_count <= 1)
        return;
    for (size_t i = 0; i + 1 < walk->step_count; i++)
        object_release(&walk->steps[i].object);
    AUTO_FREE struct step *route = walk->steps;
    walk->steps = copy_bytes(&route[walk->step_count - 1], sizeof *route);
    walk->step_count = 1;
}

void walk_release(struct walk *walk)
{
    for (size_t i = 0; i < walk->step_count; i++)
        object_release(&walk->steps[i].object);
    free(walk->steps);
    object_release(&walk->target);
    fd_release(&walk->fd);
    fd_release(&walk->directory_fd);
    *walk = WALK_INIT;
}

bool walk_same(const struct walk *a, const struct walk *b)
{
    return a->end == b->end && a->end != WALK_FAILED && strcmp(a->name, b->name) == 0 &&
           node_same(&walk_directory(a)->node, &walk_directory(b)->node) &&
           (a->end != WALK_FOUND || node_same(&a->target.node, &b->target.node));
}

int walk_ends_beneath(const struct walk *walk, const struct node *ancestor)
{
    if (walk->nameless)
        return false;
    struct node current = walk_directory(walk)->node;
    AUTO_CLOSE int fd = -1;
    while (!node_same(&current, ancestor)) {
        if (is_root(walk_directory(walk)->root, &current))
            return false;
        const int parent_fd = fd_open(fd >= 0 ? fd : walk->directory_fd, "..", O_PATH, 0);
        fd_release(&fd);
        fd = parent_fd;
        struct node parent;
        if (fd < 0 || node_of(fd, &parent) < 0)
            return -1;
        if (node_same(&parent, &current) && !node_crosses_mount(&parent, &current))
            return false; /* the root is its own parent */
        current = parent;
    }
    return true;
}

int walk_open(const struct walk *walk, int flags)
{
    flags |= O_CLOEXEC | O_NOCTTY | (walk->nameless ? 0 : O_NOFOLLOW);
    AUTO_CLOSE int fd = -1;
    /* With O_NONBLOCK, opening a leased file starts to break the lease and fails, so poll. */
    for (unsigned polls = 0; polls < LEASE_POLLS; polls++) {
        fd = RETRY_WHILE(openat(walk->directory_fd, walk->name, flags),
                         (flags & O_NONBLOCK) || signals_pending() == 0);
        if (fd >= 0 || errno != EWOULDBLOCK || signals_pending() != 0)
            break;
        nap_milliseconds(LEASE_POLL_MILLISECONDS);
    }

    const struct node *examined = &walk->target.node;
    struct node opened;
    if (fd < 0) {
        /* These mean that the file was removed, or replaced by a link, a directory or a FIFO. */
        if (errno == ENOENT || errno == ELOOP || errno == EISDIR ||
            (errno == ENXIO && S_ISREG(examined->mode)))
            errno = ESTALE;
        return -1;
    }
    if (node_of(fd, &opened) < 0)
        return -1;
    if (!node_same(&opened, examined) || opened.uid != examined->uid ||
        opened.gid != examined->gid) {
        errno = ESTALE;
        return -1;
    }
    return fd_take(&fd);
}

/* O_NOATIME is refused with EPERM unless the caller owns the file. */
static int open_noatime(int directory, const char *name)
{
    const int flags = O_RDONLY | O_NONBLOCK;
    const int fd = fd_open(directory, name, flags | O_NOATIME, 0);
    return fd >= 0 || errno != EPERM ? fd : fd_open(directory, name, flags, 0);
}

int reopen_directory(int fd)
{
    return open_noatime(fd, ".");
}

int reopen_file(int fd)
{
    return open_noatime(AT_FDCWD, fd_path(fd).text);
}
