#include "write/places.h"

#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "fs/sync.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

static const char *variable(const char *name)
{
    const char *value = secure_getenv(name);
    return value != NULL && value[0] != '\0' ? value : NULL;
}

static char *default_state_path(uid_t uid)
{
    const char *state_home = variable("XDG_STATE_HOME");
    const char *home = variable("HOME");
    if (uid == 0)
        return copy_string("/var/lib/safewrite");
    if (state_home != NULL && state_home[0] == '/')
        return path_join(state_home, "safewrite");
    return home != NULL ? path_join(home, ".local/state/safewrite") : NULL;
}

/* As mkdir -p -m 0700, durably. The caller judges the outcome by what it then opens. */
static int make_private_directories(const char *path)
{
    AUTO_FREE char *names = copy_string(path);
    AUTO_CLOSE int fd = fd_open(AT_FDCWD, path[0] == '/' ? "/" : ".", O_PATH, 0);
    char *rest = NULL;
    for (char *name = strtok_r(names, "/", &rest); name != NULL && fd >= 0;
         name = strtok_r(NULL, "/", &rest)) {
        AUTO_CLOSE int parent = fd_take(&fd);
        const mode_t mask = umask(0);
        const int made = RETRY(mkdirat(parent, name, S_IRWXU));
        umask(mask);
        if (made < 0 && errno != EEXIST)
            return -1;
        fd = fd_open(parent, name, O_DIRECTORY | (made == 0 ? O_RDONLY : O_PATH), 0);
        if (made == 0 && fd >= 0 && sync_directory(parent, fd) < 0 && errno != EINVAL)
            return -1;
    }
    return fd < 0 ? -1 : 0;
}

static int open_state(struct place *place, uid_t uid, bool create)
{
    const char *given = variable("SAFEWRITE_STATE_DIR");
    if (place->kind == PLACE_STATE)
        place->path = given != NULL ? copy_string(given) : default_state_path(uid);
    else if (given == NULL)
        place->path = text_format("/var/tmp/safewrite-%u", uid);
    errno = ENOENT;
    if (place->path == NULL)
        return -1;

    /* Anybody can put a link in /var/tmp. */
    const int flags = O_PATH | O_DIRECTORY | (place->kind == PLACE_SPARE_STATE ? O_NOFOLLOW : 0);
    place->fd = fd_open(AT_FDCWD, place->path, flags, 0);
    if (place->fd < 0 && errno == ENOENT && create && make_private_directories(place->path) == 0)
        place->fd = fd_open(AT_FDCWD, place->path, flags, 0);
    struct node node;
    if (place->fd < 0 || node_of(place->fd, &node) < 0)
        return -1;

    place->keeps_names = node.append_only;
    errno = EACCES;
    if (given != NULL)
        return node.uid == uid || node.uid == 0 ? 0 : -1;
    return node.uid == uid && !(node.mode & (S_IWGRP | S_IWOTH)) ? 0 : -1;
}

int place_open(struct place *place, enum place_kind kind, const struct user *caller,
               const struct walk *walk, bool create)
{
    place_release(place);
    place->kind = kind;
    switch (kind) {
    case PLACE_BESIDE:
        errno = ENOENT;
        if (walk == NULL || walk->nameless)
            return -1;
        place->path = copy_string(walk_directory(walk)->path);
        place->keeps_names = walk_directory(walk)->node.append_only;
        place->fd = RETRY(fcntl(walk->directory_fd, F_DUPFD_CLOEXEC, 0));
        break;
    case PLACE_TMPDIR:
        place->path = copy_string(variable("TMPDIR") != NULL ? variable("TMPDIR") : "/tmp");
        place->fd = fd_open(AT_FDCWD, place->path, O_PATH | O_DIRECTORY, 0);
        break;
    case PLACE_MEMORY:
        place->path = copy_string("memory");
        return 0;
    default:
        return open_state(place, caller->uid, create);
    }
    return place->fd < 0 ? -1 : 0;
}

void place_release(struct place *place)
{
    fd_release(&place->fd);
    free(place->path);
    *place = PLACE_INIT;
}

int place_create(const struct place *place, struct tempfile *file, struct temp_name name,
                 enum temp_naming naming, mode_t tolerated)
{
    if (place->kind == PLACE_MEMORY)
        return tempfile_create_in_memory(file);
    errno = EPERM;
    if ((place->keeps_names && naming == TEMP_NAME_AT_ONCE) ||
        tempfile_create(file, place->fd, name, place->keeps_names ? TEMP_NAME_NEVER : naming,
                        S_IRUSR | S_IWUSR) < 0)
        return -1;
    if ((file->born_as.mode & (S_IRWXG | S_IRWXO) & ~tolerated) == 0)
        return 0;
    tempfile_discard(file);
    errno = EACCES;
    return -1;
}

bool place_unusable(void)
{
    return errno_is_refusal(errno) || errno == ENOENT || errno == ENOTDIR || errno == ELOOP ||
           errno == EOPNOTSUPP || errno == ENOSYS || errno == EISDIR || errno == EEXIST ||
           errno == ENAMETOOLONG || errno == EOVERFLOW;
}
