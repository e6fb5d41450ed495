#include "write/op/new_link.h"

#include "base/fd.h"
#include "base/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

struct attributes new_link_attributes(const struct target *target, const struct node *node)
{
    struct attributes wanted = attributes_of(target_is_link(target) ? target_node(target) : node);
    wanted.mode = ACCESSPERMS;
    if (target->request->link_owner != NO_UID)
        wanted.uid = target->request->link_owner;
    return target_attributes(target, wanted);
}

/* The owner of a link decides who trusts it. Its group decides nothing. */
bool new_link_check_owner(struct update *update, unsigned lost)
{
    struct target *target = &update->target;
    const struct write_request *request = target->request;
    const bool is_copied = request->link_owner != NO_UID;
    if ((lost & ASPECT_OWNER) && (is_copied || request->strategy != STRATEGY_RENAME)) {
        error_set(&target->error, ERROR_PERMISSION_DENIED, EPERM,
                  "cannot give the new link the owner of %s",
                  is_copied ? "its source, which is another user's" : "the old one");
        error_hint(&target->error, "%s makes it yours",
                   is_copied ? "if you trust it, --symlinks=follow" : "--strategy=rename");
        return false;
    }
    update->plan.obstacles.lost = lost;
    return true;
}

/* A link is not opened as it is made, so nothing that was swapped in since may be given away. */
static int open_own(struct tempfile *file, const char *text)
{
    AUTO_CLOSE int fd = fd_open(file->directory->fd, file->name, O_PATH | O_NOFOLLOW, 0);
    if (fd < 0 || node_of(fd, &file->node) < 0)
        return -1;
    AUTO_FREE char *found = link_read(fd, "");
    file->named = found != NULL && strcmp(found, text) == 0 && file->node.links <= 1;
    errno = ENOENT;
    return file->named ? fd_take(&fd) : -1;
}

/* Returns the aspects that it could not be given. */
static int give_owner(const struct target *target, int fd, struct node *node)
{
    const struct attributes wanted = new_link_attributes(target, node);
    const unsigned unmapped =
        target_is_link(target) ? unmapped_aspects(target, target->request->owner) : 0;
    const uid_t uid = wanted.uid == node->uid || (unmapped & ASPECT_OWNER) ? NO_UID : wanted.uid;
    const gid_t gid = wanted.gid == node->gid || (unmapped & ASPECT_GROUP) ? NO_GID : wanted.gid;
    if ((uid != NO_UID || gid != NO_GID) && RETRY(fchownat(fd, "", uid, gid, AT_EMPTY_PATH)) < 0 &&
        !place_unusable() && errno != EINVAL)
        return -1;
    if (node_of(fd, node) < 0)
        return -1;
    return (node->uid != wanted.uid ? ASPECT_OWNER : 0) |
           (node->gid != wanted.gid ? ASPECT_GROUP : 0);
}

bool new_link_create(struct update *update, struct new_file **made)
{
    struct target *target = &update->target;
    const struct location *at = &target->at;
    const char *text = target->request->link;
    const struct new_file empty = {0};
    *made = copy_bytes(&empty, sizeof empty);
    new_file_use_own(*made);
    struct tempfile *file = (*made)->file;

    if (tempfile_create_link(file, at->directory, temp_name(at->walk.name, ROLE_NEW), text) < 0)
        return errno == EPERM || errno == ENOSYS || errno == EOPNOTSUPP
                   ? fail(&target->error, ERROR_IO, errno, "this file system has no symbolic links")
                   : new_file_fail(target);
    AUTO_CLOSE int fd = open_own(file, text);
    const int lost = fd < 0 ? -1 : give_owner(target, fd, &file->node);
    if (lost < 0)
        return new_file_fail(target);

    (*made)->stamp = stamp_of_link(&file->node, &at->can, text);
    update->plan.identity =
        (struct identity){.mode = ACCESSPERMS, .uid = file->node.uid, .gid = file->node.gid};
    /* The link must be on disk before the rename is. */
    sync_directory_later(&target->context->syncer, at->directory, -1);
    return target_check_requested(target, (unsigned)lost) &&
           new_link_check_owner(update, (unsigned)lost);
}
