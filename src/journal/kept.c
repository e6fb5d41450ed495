#include "journal/kept.h"

#include "base/fd.h"
#include "base/signals.h"
#include "fs/tempfile.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static const char inner_name[] = ".old~";

int kept_enclose(const struct syncer *syncer, const struct directory *parent, const char *from,
                 const char *name, bool moves)
{
    const mode_t mask = umask(0);
    const int made = RETRY(mkdirat(parent->fd, name, S_IRWXU));
    umask(mask);
    if (made < 0)
        return -1;
    AUTO_CLOSE int fd = fd_open(parent->fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW, 0);
    if (fd >= 0 && (moves ? RETRY(renameat(parent->fd, from, fd, inner_name))
                          : RETRY(linkat(parent->fd, from, fd, inner_name, 0))) == 0) {
        if (sync_file(syncer, fd) == 0 || errno == EINVAL) /* which means that there is no way */
            return 0;
        if (moves)
            return -1; /* it may be the only copy */
    }
    const int errnum = errno;
    (void)!kept_remove(parent, name);
    errno = errnum;
    return -1;
}

int kept_find_own(struct kept *kept, const struct directory *parent, const char *name,
                  bool enclosed)
{
    *kept = (struct kept){parent, name, -1, .directory = parent->fd, .name = name};
    int result = node_at(parent->fd, name, &kept->node);
    if (result == 0 && enclosed && S_ISDIR(kept->node.mode)) {
        kept->directory = kept->enclosure =
            fd_open(parent->fd, name, O_PATH | O_DIRECTORY | O_NOFOLLOW, 0);
        if (kept->enclosure < 0 || node_of(kept->enclosure, &kept->node) < 0)
            return -1;
        kept->enclosure_owner = kept->node.uid;
        kept->name = inner_name;
        result = node_at(kept->enclosure, inner_name, &kept->node);
    }
    return result == 0 ? true : errno == ENOENT ? false : -1;
}

int kept_find(struct kept *kept, const struct directory *parent, const char *name)
{
    const int found = kept_find_own(kept, parent, name, true);
    return found > 0 ? !S_ISDIR(kept->node.mode) : found;
}

static int move_unless_taken(const struct kept *kept, const char *to)
{
    const int parent = kept->parent->fd;
    if (RETRY(renameat2(kept->directory, kept->name, parent, to, RENAME_NOREPLACE)) == 0)
        return 0;
    if (errno != EINVAL && errno != ENOSYS && errno != EPERM)
        return -1;
    return rename_after_look(kept->directory, kept->name, parent, to);
}

int kept_move_back(const struct kept *kept, const char *to, bool replaces)
{
    if ((replaces ? RETRY(renameat(kept->directory, kept->name, kept->parent->fd, to))
                  : move_unless_taken(kept, to)) < 0)
        return -1;
    if (kept->enclosure >= 0) /* or it goes with the other working files */
        (void)RETRY(unlinkat(kept->parent->fd, kept->outer_name, AT_REMOVEDIR));
    return 0;
}

int kept_remove(const struct directory *parent, const char *name)
{
    AUTO(kept_release) struct kept kept = KEPT_INIT;
    const int found = kept_find(&kept, parent, name);
    if (found < 0 || (found && RETRY(unlinkat(kept.directory, kept.name, 0)) < 0))
        return -1;
    return kept.enclosure >= 0 ? RETRY(unlinkat(parent->fd, name, AT_REMOVEDIR)) : 0;
}

void kept_release(struct kept *kept)
{
    fd_release(&kept->enclosure);
}
