#include "fs/root.h"

#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"

#include <fcntl.h>
#include <string.h>

char *root_real_path(const struct root *root, const char *inside)
{
    if (root == NULL)
        return copy_string(inside);
    inside += strspn(inside, "/");
    return inside[0] != '\0' ? path_join(root->path, inside) : copy_string(root->path);
}

const char *path_below(const char *top, const char *path)
{
    const size_t length = strcmp(top, "/") == 0 ? 0 : strlen(top);
    if (strncmp(path, top, length) != 0)
        return NULL;
    return path[length] == '/' ? path + length : path[length] == '\0' ? "/" : NULL;
}

int root_descend(const struct root *root, const char *path)
{
    AUTO_FREE char *names = copy_string(path);
    char *rest = NULL;
    int fd = RETRY(fcntl(root->fd, F_DUPFD_CLOEXEC, 0));
    for (const char *name = strtok_r(names, "/", &rest); name != NULL && fd >= 0;
         name = strtok_r(NULL, "/", &rest)) {
        AUTO_CLOSE int parent = fd;
        fd = fd_open(parent, name, O_PATH | O_NOFOLLOW | O_DIRECTORY, 0);
    }
    return fd;
}
