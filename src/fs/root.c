#include "fs/root.h"

#include "base/text.h"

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
