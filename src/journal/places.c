#include "journal/places.h"

#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

/* As mkdir -p -m 0700. The caller judges the outcome by what it then opens. */
static int make_private_directories(struct journal *journal, const char *path)
{
    struct directory *parent = directory_open(journal->directories, path[0] == '/' ? "/" : ".", 0);
    for (const char *end = path + strspn(path, "/"); *end != '\0' && parent != NULL;
         end += strspn(end, "/")) {
        AUTO_FREE char *name = text_format("%.*s", (int)strcspn(end, "/"), end);
        end += strlen(name);
        const mode_t mask = umask(0);
        const int made = RETRY(mkdirat(parent->fd, name, S_IRWXU));
        umask(mask);
        if (made < 0 && errno != EEXIST)
            return -1;
        if (made == 0)
            sync_directory_later(journal->syncer, parent, -1);
        AUTO_FREE char *so_far = text_format("%.*s", (int)(end - path), path);
        parent = directory_open(journal->directories, so_far, 0);
    }
    return parent == NULL ? -1 : 0;
}

static struct directory *open_state(struct journal *journal, enum place_kind kind, bool create)
{
    const uid_t uid = journal->caller->uid;
    const char *given = kind != PLACE_MEMORY_STATE ? variable("SAFEWRITE_STATE_DIR") : NULL;
    AUTO_FREE char *path = NULL;
    if (kind == PLACE_STATE)
        path = given != NULL ? copy_string(given) : default_state_path(uid);
    else if (given == NULL)
        path = text_format("%s/safewrite-%u", kind == PLACE_SPARE_STATE ? "/var/tmp" : "/dev/shm",
                           uid);
    errno = ENOENT;
    if (path == NULL)
        return NULL;

    /* Anybody can put a link in /var/tmp or /dev/shm. */
    const int flags = kind != PLACE_STATE ? O_NOFOLLOW : 0;
    struct directory *directory = directory_open(journal->directories, path, flags);
    if (directory == NULL && errno == ENOENT && create &&
        make_private_directories(journal, path) == 0)
        directory = directory_open(journal->directories, path, flags);
    if (directory == NULL)
        return NULL;
    /* Evidence names it to other runs, which follow no link. */
    char *real = realpath(path, NULL);
    if (real != NULL) {
        free(directory->path);
        directory->path = real;
    }

    const struct node *node = &directory->node;
    const bool ours = given != NULL ? node->uid == uid || node->uid == 0
                                    : node->uid == uid && !(node->mode & (S_IWGRP | S_IWOTH));
    errno = EACCES;
    return ours ? directory : NULL;
}

static struct directory *find_state(struct journal *journal, enum place_kind kind, bool create)
{
    __typeof__(&journal->states[0]) state = &journal->states[kind - PLACE_STATE];
    errno = ENOENT;
    if (state->directory == NULL && (create || !state->absent)) {
        state->directory = open_state(journal, kind, create);
        state->absent = state->directory == NULL && errno == ENOENT;
    }
    return state->directory;
}

void places_forget(struct journal *journal)
{
    for (size_t i = 0; i < COUNT_OF(journal->states); i++)
        journal->states[i].absent = false;
}

static bool stays_off_plain_disks(const struct location *at)
{
    return at != NULL && (at->can.in_memory || location_node(at)->encrypted);
}

bool place_would_expose(const struct directory *directory, const struct location *at)
{
    return stays_off_plain_disks(at) && directory != NULL && !directory->can.in_memory &&
           (at->can.in_memory || !directory->node.encrypted);
}

int place_open(struct place *place, struct journal *journal, enum place_kind kind,
               const struct location *at, bool create)
{
    *place = (struct place){kind, NULL};
    errno = ENOENT;
    if ((kind == PLACE_MEMORY_STATE || kind == PLACE_SHARED_MEMORY) && !stays_off_plain_disks(at))
        return -1;
    switch (kind) {
    case PLACE_BESIDE:
        if (at != NULL && !at->walk.nameless)
            place->directory = at->directory;
        break;
    case PLACE_TMPDIR:
        place->directory = directory_open(
            journal->directories, variable("TMPDIR") != NULL ? variable("TMPDIR") : "/tmp", 0);
        break;
    case PLACE_SHARED_MEMORY:
        place->directory = directory_open(journal->directories, "/dev/shm", 0);
        break;
    case PLACE_MEMORY:
        return 0;
    default:
        place->directory = find_state(journal, kind, create);
    }
    return place->directory == NULL ? -1 : 0;
}

int place_open_for_content(struct place *place, struct journal *journal, enum place_kind kind,
                           const struct location *at, bool create)
{
    if (place_open(place, journal, kind, at, create) < 0)
        return -1;
    errno = EPERM;
    return place_would_expose(place->directory, at) ? -1 : 0;
}

const char *place_path(const struct place *place)
{
    return place->directory != NULL ? place->directory->path : "memory";
}

struct temp_name place_name(const struct place *place, const struct location *at, const char *role)
{
    const char *path = at->walk.target.path;
    return temp_name(place->kind == PLACE_BESIDE || path == NULL ? at->walk.name : path, role);
}

int place_create(const struct place *place, struct tempfile *file, struct temp_name name,
                 enum temp_naming naming, mode_t tolerated)
{
    if (place->kind == PLACE_MEMORY)
        return tempfile_create_in_memory(file);
    /* In an append-only directory a temporary name would be there for good. */
    const bool keeps_names = place->directory->node.append_only;
    errno = EPERM;
    if ((keeps_names && naming >= TEMP_NAME_AT_ONCE) ||
        tempfile_create(file, place->directory, name, keeps_names ? TEMP_NAME_NEVER : naming,
                        S_IRUSR | S_IWUSR) < 0)
        return -1;
    if ((file->node.mode & (S_IRWXG | S_IRWXO) & ~tolerated) == 0)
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
