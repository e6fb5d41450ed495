#include "fs/location.h"

#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

char *location_real_path(const struct location *at)
{
    return root_real_path(at->walk.target.root, at->walk.target.path);
}

static void forget_walk(struct location *at)
{
    at->walk.directory_fd = -1;
    walk_release(&at->walk);
}

void location_set(struct location *at, struct directories *table, struct walk *walk)
{
    forget_walk(at);
    at->walk = *walk;
    *walk = WALK_INIT;

    const struct object *directory = walk_directory(&at->walk);
    at->directory = directory_share(table, at->walk.directory_fd, directory);
    at->walk.directory_fd = at->directory->fd;
    at->can = at->walk.end == WALK_FOUND && at->walk.target.mount.type != directory->mount.type
                  ? abilities_of(&at->walk.target)
                  : at->directory->can;
    if (at->fd >= 0)
        fd_release(&at->walk.fd);
}

bool location_set_beside(struct location *at, const struct location *sibling, const char *name)
{
    const struct object *directory = walk_directory(&sibling->walk);
    struct node node = {0};
    const bool found = node_at(sibling->directory->fd, name, &node) == 0;
    if (found
            ? !S_ISREG(node.mode) || node.mount_id == 0 || node.mount_id != directory->node.mount_id
            : errno != ENOENT || name[0] == '\0' || strlen(name) > NAME_MAX)
        return false;

    location_release(at);
    const struct step step = {STEP_SEARCH, object_copy(directory), false};
    at->walk = (struct walk){
        .end = found ? WALK_FOUND : WALK_MISSING,
        .errnum = found ? 0 : ENOENT,
        .steps = copy_bytes(&step, sizeof step),
        .step_count = 1,
        .directory_fd = sibling->directory->fd,
        .fd = -1,
        .target = {path_join(directory->path, name), node, directory->mount,
                   .root = directory->root},
    };
    (void)snprintf(at->walk.name, sizeof at->walk.name, "%s", name);
    at->directory = sibling->directory;
    at->can = sibling->directory->can;
    return true;
}

int location_open(struct location *at, bool or_write)
{
    if (at->fd >= 0 || at->walk.end != WALK_FOUND || !S_ISREG(location_node(at)->mode))
        return 0;
    at->fd = walk_open(&at->walk, O_RDONLY | O_NONBLOCK);
    at->readable = at->fd >= 0;
    if (at->fd < 0 && errno == EACCES && or_write)
        at->fd = walk_open(&at->walk, O_WRONLY | O_APPEND | O_NONBLOCK);
    if (at->fd < 0)
        return errno_is_refusal(errno) || errno == ETXTBSY ? 0 : -1;
    fd_release(&at->walk.fd);
    return 0;
}

int location_handle(struct location *at)
{
    if (at->fd < 0 && at->walk.fd < 0)
        at->walk.fd = walk_open(&at->walk, O_PATH);
    return at->fd >= 0 ? at->fd : at->walk.fd;
}

int location_refresh(struct location *at)
{
    const int fd = location_handle(at);
    return fd < 0 ? -1 : node_of(fd, &at->walk.target.node);
}

void location_close(struct location *at)
{
    fd_release(&at->fd);
    fd_release(&at->walk.fd);
    at->readable = false;
}

void location_release(struct location *at)
{
    location_close(at);
    forget_walk(at);
    *at = LOCATION_INIT;
}
