#include "write/parents.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "write/examine.h"
#include "write/permission.h"
#include "write/warnings.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

/* Nothing opens a directory as it makes it, so --owner must not give away one swapped in since. */
static bool looks_new(const struct user *caller, int fd, const struct node *node)
{
    AUTO(dir_release) struct dir *listing = dir_open(fd, ".");
    if (listing == NULL)
        return false;
    errno = 0;
    return dir_next_name(listing) == NULL && errno == 0 && node->uid == caller->uid;
}

static bool set_up(struct target *target, struct made_directory *made, const char *path)
{
    struct context *context = target->context;
    const struct owner owner = target->request->owner;
    AUTO_CLOSE int fd =
        fd_open(made->parent->fd, made->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW, 0);
    AUTO(object_release) struct object object = {0};
    if (fd < 0 || object_of(fd, path, false, &object) < 0)
        return fail_system(&target->error, ERROR_IO, "cannot open the new directory %s", path);
    if (request_sets_owner(target->request)) {
        if (!looks_new(context->caller, fd, &object.node))
            return target_moved(target, "a directory that was just made is already in use");
        if (RETRY(fchown(fd, owner.uid, owner.gid)) < 0)
            return fail_system(&target->error, ERROR_IO, "cannot set the owner of %s", path);
    }
    sync_directory_later(&context->syncer, made->parent, fd);
    made->directory = directory_share(&context->directories, fd_take(&fd), &object);
    made->directory->made_in = made->parent;
    sync_directory_later(&context->syncer, made->directory, -1);
    note(target, "made the directory %s", path);
    return true;
}

bool parents_make_next(struct parents *parents, struct target *target, mode_t mode)
{
    struct context *context = target->context;
    struct directory *parent = target->at.directory;
    const char *name = target->at.walk.name;
    AUTO_FREE char *path = path_join(parent->path, name);

    /* As in mkdir -p, the umask cannot keep us out of our own directory. */
    umask(context->umask & ~(mode_t)S_IRWXU);
    const int result = RETRY(mkdirat(parent->fd, name, mode | S_IRWXU));
    umask(context->umask);
    if (result < 0 && errno == EEXIST) {
        /* Our exit 0 must not hang on whether the run that made it lives to sync it. */
        sync_directory_later(&context->syncer, parent, -1);
        return true;
    }
    if (result < 0 && errno == ENOENT)
        return target_moved(target, "one of its directories has been removed");
    if (result < 0)
        return errno_is_refusal(errno)
                   ? fail_denied(target, target->path, OPERATION_ENTRY)
                   : fail_system(&target->error, ERROR_IO, "cannot make the directory %s", path);

    parents->made = grow(parents->made, parents->count, sizeof *parents->made);
    struct made_directory *made = &parents->made[parents->count++];
    *made = (struct made_directory){parent, NULL, copy_string(name)};
    return set_up(target, made, path);
}

/* One at a time, so that each is judged by the policy on links and by --beneath. */
bool parents_make(struct parents *parents, struct target *target)
{
    if (target->at.walk.end != WALK_PARENT_MISSING || target->context->read_only ||
        (!target->request->parents && target->tree == NULL))
        return true;
    if (parents->count > 0 && !target_examine(target))
        return false;
    for (unsigned depth = 0; target->at.walk.end == WALK_PARENT_MISSING; depth++) {
        if (depth > PATH_MAX / 2)
            return target_moved(target, "its directories keep vanishing");
        const struct tree_directory *counterpart = target_missing_counterpart(target);
        if (!parents_make_next(parents, target,
                               counterpart != NULL ? counterpart->mode : ACCESSPERMS) ||
            !target_examine(target))
            return false;
    }
    return target->kind != TARGET_STREAM || target_moved(target, "it has become a stream");
}

void parents_release(struct parents *parents, bool any_unused)
{
    while (parents->count > 0) {
        struct made_directory *made = &parents->made[--parents->count];
        struct directory *directory = made->directory;
        /* One that somebody else has begun to use is not empty, and stays. */
        const bool removed =
            any_unused && RETRY(unlinkat(made->parent->fd, made->name, AT_REMOVEDIR)) == 0;
        if (removed && directory != NULL)
            directory->removed = true;
        free(made->name);
    }
    free(TAKE(parents->made));
}
