#include "write/target.h"

#include "base/mode.h"
#include "base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct target target_new(const char *path, const struct write_request *request,
                         struct context *context)
{
    return (struct target){.path = copy_string(path),
                           .request = request,
                           .context = context,
                           .at = LOCATION_INIT,
                           .descriptor = -1,
                           .lock = LOCK_INIT};
}

void target_release(struct target *target)
{
    location_release(&target->at);
    free(TAKE(target->path));
    error_clear(&target->error);
    warnings_release(&target->warnings);
}

bool target_moved(struct target *target, const char *why)
{
    target->moved = why;
    return false;
}

void target_fail_moved(struct target *target)
{
    error_set(&target->error, ERROR_TARGET_CHANGED, 0, "changed by something else: %s",
              TAKE(target->moved));
}

const struct tree_directory *target_missing_counterpart(const struct target *target)
{
    const struct walk *walk = &target->at.walk;
    AUTO_FREE char *missing = path_join(walk_directory(walk)->path, walk->name);
    const char *below = path_below(missing, walk->target.path);
    AUTO_FREE char *rest = copy_string(below != NULL ? below : "");

    size_t depth = 0;
    char *state = NULL;
    for (char *name = strtok_r(rest, "/", &state); name != NULL; name = strtok_r(NULL, "/", &state))
        depth += strcmp(name, ".") != 0;
    const struct tree_directory *directory = target->tree;
    for (; directory != NULL && depth > 1; depth--)
        directory = directory->parent;
    return directory;
}

const char *target_needed_by(const struct target *target)
{
    const struct write_request *request = target->request;
    return digest_present(&request->if_match)         ? "--if-match"
           : request->existence == EXISTENCE_REQUIRED ? "--must-exist"
           : target->listed                           ? "--targets-from"
                                                      : NULL;
}

char *target_explain_missing(const struct target *target)
{
    const struct walk *walk = &target->at.walk;
    return walk->followed_link
               ? text_format("it leads through a symbolic link to %s, which does not exist",
                             walk->target.path)
               : copy_string("the file does not exist");
}

struct sweep target_sweep(struct target *target)
{
    return (struct sweep){&target->context->journal, &target->at, target->request->owner.uid,
                          .leaves_old = target->request->recovery == RECOVERY_OF_LITTER,
                          .unlocked = target->request->no_lock};
}

void target_share_inode(struct target *target)
{
    target->shares_inode = target->links_may_differ = true;
}

bool target_open(struct target *target, bool or_write)
{
    if (target->kind != TARGET_FILE || location_open(&target->at, or_write) == 0)
        return true;
    return errno == ESTALE ? target_moved(target, "the name holds another file")
                           : fail_errno(&target->error, ERROR_IO, "cannot open it");
}

struct attributes target_attributes(const struct target *target, struct attributes otherwise)
{
    const struct write_request *request = target->request;
    struct attributes wanted = otherwise;
    if (request->owner.uid != NO_UID)
        wanted.uid = request->owner.uid;
    if (request->owner.gid != NO_GID)
        wanted.gid = request->owner.gid;
    if (request_sets_owner(request))
        wanted.mode = mode_after_chown(wanted.mode);
    if (request->mode_of_source)
        wanted.mode = target->source_mode;
    if (request->mode != NULL) /* known to be valid */
        (void)parse_mode(request->mode, S_IFREG | wanted.mode, target->context->umask,
                         &wanted.mode);
    return wanted;
}

mode_t target_tolerated_rights(const struct target *target)
{
    /* A file system that imposes a mode would impose it on a new target too. */
    struct attributes otherwise = attributes_of(target_node(target));
    if (target->kind != TARGET_FILE)
        otherwise.mode = ACCESSPERMS;
    return otherwise.mode & target_attributes(target, otherwise).mode;
}

bool target_was_altered(const struct target *target)
{
    const struct location *at = &target->at;
    if (at->directory == NULL || at->walk.nameless || at->walk.end == WALK_PARENT_MISSING ||
        target->kind == TARGET_STREAM || S_ISDIR(location_node(at)->mode))
        return false;
    struct node now;
    if (node_at(at->directory->fd, at->walk.name, &now) < 0)
        return errno == ENOENT && at->walk.end == WALK_FOUND;
    const struct node *before = location_node(at);
    return at->walk.end != WALK_FOUND || (!node_same(&now, before) && !at->can.unstable_inodes) ||
           now.size != before->size || !node_same_time(now.modified, before->modified);
}

bool target_check_requested(struct target *target, unsigned lost)
{
    const struct write_request *request = target->request;
    const bool owner_lost = ((lost & ASPECT_OWNER) && request->owner.uid != NO_UID) ||
                            ((lost & ASPECT_GROUP) && request->owner.gid != NO_GID);
    if (!owner_lost && !((lost & ASPECT_MODE) && request_sets_mode(request)))
        return true;
    const char *what = owner_lost ? "owner" : "mode";
    errno = EPERM;
    return target->at.can.no_modes
               ? fail(&target->error, ERROR_PERMISSION_DENIED, EPERM,
                      "cannot set the %s: FAT has no %ss, and the options of the mount decide it",
                      what, what)
               : fail_errno(&target->error, ERROR_PERMISSION_DENIED, "cannot set the %s", what);
}

/* chown would take such an id, and mean somebody else. */
unsigned unmapped_aspects(const struct target *target, struct owner given)
{
    const struct user *caller = target->context->caller;
    const struct node *file = target_node(target);
    return (given.uid == NO_UID && id_may_be_unmapped(&caller->uids, file->uid) ? ASPECT_OWNER
                                                                                : 0U) |
           (given.gid == NO_GID && id_may_be_unmapped(&caller->gids, file->gid) ? ASPECT_GROUP
                                                                                : 0U);
}

bool target_capture_identity(struct target *target, struct identity *identity)
{
    const int fd = location_handle(&target->at);
    return (fd >= 0 && identity_capture(fd, identity) == 0) ||
           fail_errno(&target->error, ERROR_IO, "cannot read its attributes");
}
