#include "base/path_list.h"

#include "base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

const char *path_list_next(struct path_list *list, struct error *error)
{
    const char separator = list->null_separated ? '\0' : '\n';
    for (ssize_t length;
         (length = getdelim(&list->line, &list->size, separator, list->stream)) > 0;) {
        char *path = list->line;
        if (path[length - 1] == separator)
            path[--length] = '\0';
        if (separator == '\n' && length > 0 && path[length - 1] == '\r')
            path[--length] = '\0';
        if (strlen(path) != (size_t)length) {
            error_set(error, ERROR_USAGE, 0, "%s: a line holds a NUL; use -0 for such a list",
                      list->name);
            return NULL;
        }
        if (!list->begun && separator == '\n' && text_starts_with(path, BYTE_ORDER_MARK))
            path += strlen(BYTE_ORDER_MARK);
        list->begun = true;
        if (path[0] != '\0')
            return path;
    }
    if (!feof(list->stream) && errno == ENOMEM)
        memory_exhausted();
    if (!feof(list->stream))
        error_set_errno(error, ERROR_USAGE, "%s: cannot read", list->name);
    return NULL;
}

void path_list_release(struct path_list *list)
{
    free(TAKE(list->line));
}
