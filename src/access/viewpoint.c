#include "access/viewpoint.h"

#include "base/fd.h"
#include "base/process.h"
#include "base/signals.h"
#include "base/text.h"
#include "fs/walk.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool viewpoint_of_writer(struct viewpoint *viewpoint, struct error *error)
{
    return user_of_caller(&viewpoint->user) == 0 ||
           fail_errno(error, ERROR_IO, "cannot learn the caller's credentials");
}

bool viewpoint_of_host(struct viewpoint *viewpoint, struct error *error)
{
    if (!viewpoint_of_writer(viewpoint, error))
        return false;
    user_read_namespace(&viewpoint->user);
    return true;
}

static struct root *add_root(struct viewpoint *viewpoint)
{
    const struct root closed = {.fd = -1, .start_fd = -1, .process_fd = -1};
    return viewpoint->root = copy_bytes(&closed, sizeof closed);
}

bool viewpoint_in_image(struct viewpoint *viewpoint, const char *directory, struct error *error)
{
    if (!viewpoint_of_host(viewpoint, error))
        return false;
    AUTO(walk_release) struct walk walk = walk_path(directory, (struct walk_options){0});
    errno = walk.end != WALK_FOUND ? walk.errnum : !S_ISDIR(walk.target.node.mode) ? ENOTDIR : 0;
    struct root *root = add_root(viewpoint);
    if (errno != 0 || (root->start_fd = fd_duplicate(walk.fd)) < 0)
        return fail_errno(error, ERROR_USAGE, "bad --root '%s'", directory);
    root->fd = fd_take(&walk.fd);
    root->node = walk.target.node;
    root->path = TAKE(walk.target.path);
    root->start_path = copy_string("/");
    viewpoint->user.accounts = root->accounts = viewpoint->own_accounts = accounts_read(root);
    return true;
}

/* The whole of a file in /proc, whose size cannot be asked; or NULL. */
static char *read_whole(int directory, const char *name)
{
    AUTO_CLOSE int fd = fd_open(directory, name, O_RDONLY, 0);
    AUTO_FREE char *text = NULL;
    for (size_t size = 4096; fd >= 0; size *= 4) {
        text = resize(text, size, 1);
        const ssize_t length = fd_read_at(fd, text, size, 0);
        if (length < 0)
            break;
        if ((size_t)length < size) {
            text[length] = '\0';
            return TAKE(text);
        }
    }
    return NULL;
}

/* The rest of a line of /proc/PID/status. The kernel escapes newlines in the process's name. */
static char *status_line(const char *status, const char *heading)
{
    const char *line = strstr(status, heading);
    if (line == NULL)
        return NULL;
    line += strlen(heading);
    return text_format("%.*s", (int)strcspn(line, "\n"), line);
}

/* The real, effective and saved ids come before the one that file systems go by. */
static uint32_t file_system_id(const char *line)
{
    const char *last = strrchr(line, '\t');
    return (uint32_t)strtoul(last != NULL ? last : line, NULL, 10);
}

static int read_credentials(int process_fd, struct user *user)
{
    AUTO_FREE char *status = read_whole(process_fd, "status");
    if (status == NULL)
        return -1;
    AUTO_FREE char *uids = status_line(status, "\nUid:");
    AUTO_FREE char *gids = status_line(status, "\nGid:");
    AUTO_FREE char *groups = status_line(status, "\nGroups:");
    AUTO_FREE char *capabilities = status_line(status, "\nCapEff:");
    errno = ENOTSUP;
    if (uids == NULL || gids == NULL || groups == NULL || capabilities == NULL)
        return -1;

    user->uid = file_system_id(uids);
    user->gid = file_system_id(gids);
    user->capabilities = strtoull(capabilities, NULL, 16);
    user->group_count = 0;
    for (char *rest = groups; rest[strspn(rest, " \t")] != '\0';) {
        user->groups = resize(user->groups, user->group_count + 1, sizeof *user->groups);
        user->groups[user->group_count++] = (gid_t)strtoul(rest, &rest, 10);
    }
    return 0;
}

static bool same_file(int directory, const char *name, const char *own_path)
{
    struct stat theirs;
    struct stat ours;
    return RETRY(fstatat(directory, name, &theirs, 0)) == 0 && RETRY(stat(own_path, &ours)) == 0 &&
           theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino;
}

/* Read from outside a namespace, its maps lead to ids as the reader numbers them. */
static int read_scope(struct viewpoint *viewpoint)
{
    const int process_fd = viewpoint->root->process_fd;
    if (same_file(process_fd, "ns/user", "/proc/self/ns/user"))
        return 0;
    struct id_scope scope = {0};
    if (id_map_read(process_fd, "uid_map", ID_OUTER, &scope.uids) < 0)
        return errno == ENOENT ? 0 : -1; /* a kernel without user namespaces */
    viewpoint->user.scope = viewpoint->own_scope = copy_bytes(&scope, sizeof scope);
    return id_map_read(process_fd, "gid_map", ID_OUTER, &viewpoint->own_scope->gids);
}

static int open_root_and_cwd(struct root *root)
{
    root->fd = fd_open(root->process_fd, "root", O_PATH, 0);
    if (root->fd < 0 || node_of(root->fd, &root->node) < 0)
        return -1;
    root->start_fd = fd_open(root->process_fd, "cwd", O_PATH, 0);
    if (root->start_fd < 0)
        return -1;
    AUTO_FREE char *top = link_read(root->process_fd, "root");
    AUTO_FREE char *start = link_read(root->process_fd, "cwd");
    const char *inside = top != NULL && start != NULL ? path_below(top, start) : NULL;
    root->start_path = copy_string(inside != NULL ? inside : ".");
    return 0;
}

bool viewpoint_of_process(struct viewpoint *viewpoint, pid_t pid, struct error *error)
{
    if (!viewpoint_of_host(viewpoint, error))
        return false;
    viewpoint->pid = pid;
    struct root *root = add_root(viewpoint);
    root->path = text_format("/proc/%d/root", pid);
    root->process_fd = process_open(pid);
    if (root->process_fd >= 0 && open_root_and_cwd(root) == 0 &&
        read_credentials(root->process_fd, &viewpoint->user) == 0 && read_scope(viewpoint) == 0)
        return true;
    if (errno == ENOENT)
        errno = ESRCH;
    return fail_errno(error, ERROR_USAGE, "cannot examine process %d", pid);
}

void viewpoint_release(struct viewpoint *viewpoint)
{
    struct root *root = viewpoint->root;
    if (root != NULL) {
        fd_release(&root->fd);
        fd_release(&root->start_fd);
        fd_release(&root->process_fd);
        free(root->path);
        free(root->start_path);
        free(root);
    }
    if (viewpoint->own_scope != NULL) {
        id_map_release(&viewpoint->own_scope->uids);
        id_map_release(&viewpoint->own_scope->gids);
        free(viewpoint->own_scope);
    }
    accounts_free(viewpoint->own_accounts);
    user_release(&viewpoint->user);
    *viewpoint = (struct viewpoint){0};
}

bool viewpoint_has_ended(const struct viewpoint *viewpoint)
{
    /* A zombie still has its directory, but no root. */
    char first;
    return viewpoint->pid != 0 &&
           RETRY(readlinkat(viewpoint->root->process_fd, "root", &first, 1)) < 0 &&
           errno != ENAMETOOLONG;
}

bool viewpoint_shares_accounts(const struct viewpoint *viewpoint)
{
    if (viewpoint->pid == 0)
        return viewpoint->root == NULL;
    return viewpoint->user.scope == NULL &&
           same_file(viewpoint->root->fd, "etc/group", "/etc/group");
}
