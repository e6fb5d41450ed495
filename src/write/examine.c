#include "write/examine.h"

#include "access/links.h"
#include "base/fd.h"
#include "base/parse.h"
#include "base/text.h"
#include "fs/copy.h"
#include "write/permission.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

static int descriptor_by_name(const struct target *target)
{
    const struct write_request *request = target->request;
    if (request->change != CHANGE_CONTENT)
        return -1;
    return strcmp(target->path, "-") == 0 && request->input != INPUT_BATCH ? STDOUT_FILENO
                                                                           : fd_named(target->path);
}

/* A link to /dev/fd/N, such as a container's log file, means the descriptor too. */
static int descriptor_by_link(const struct walk *walk)
{
    long long number = 0;
    struct node own;
    if (walk->nameless && parse_number(walk->name, INT_MAX, &number) &&
        node_at(AT_FDCWD, "/proc/self/fd", &own) == 0 &&
        node_same(&own, &walk_directory(walk)->node))
        return (int)number;
    return -1;
}

static bool fail_for_directory_of_source(struct target *target, const struct walk *walk,
                                         mode_t found)
{
    AUTO_FREE char *path = path_join(walk_directory(walk)->path, walk->name);
    error_set(&target->error, S_ISLNK(found) ? ERROR_SYMLINK_REFUSED : ERROR_PARENT_MISSING,
              S_ISLNK(found) ? ELOOP : ENOTDIR, "refused: %s is a %s, where %s has a directory",
              path, node_type_text(found), target->request->from);
    error_hint(&target->error, "remove it first");
    return false;
}

static bool explain_failed_walk(struct target *target, const char *path, const struct walk *walk)
{
    errno = walk->errnum;
    if (errno == ESTALE)
        return target_moved(target, "something on its path has been replaced");
    if (errno_is_refusal(errno))
        return fail_denied(target, path, OPERATION_REACH);
    const mode_t found = walk->target.node.mode;
    if (target->tree != NULL && path == target->path && found != 0 &&
        (errno == ENOTDIR || (errno == ELOOP && target->literal_tail > 0)))
        return fail_for_directory_of_source(target, walk, found);

    const enum error_code code = errno == ENOTDIR || errno == ENOENT ? ERROR_PARENT_MISSING
                                 : errno == ELOOP                    ? ERROR_SYMLINK_REFUSED
                                                                     : ERROR_IO;
    return fail_errno(&target->error, code, "cannot resolve the path");
}

static bool replaces_entry(const struct write_request *request, enum path_use use, mode_t mode)
{
    return use == PATH_OF_BACKUP || S_ISLNK(mode) ||
           (use == PATH_OF_TARGET && request->change != CHANGE_CONTENT) ||
           (request->special == SPECIAL_REPLACE && !S_ISREG(mode) && !S_ISDIR(mode));
}

static void meet_owners(struct user *caller, const struct walk *walk)
{
    for (size_t i = 0; i < walk->step_count; i++)
        user_meet(caller, walk->steps[i].object.node.uid, walk->steps[i].object.node.gid);
    user_meet(caller, walk->target.node.uid, walk->target.node.gid);
}

bool target_walk(struct target *target, const char *path, enum path_use use, struct walk *walk)
{
    const struct user *caller = target->context->caller;
    const enum symlink_policy policy = target->request->symlinks;
    const bool keep_last_link = use == PATH_OF_BACKUP ||
                                (use == PATH_OF_TARGET && request_keeps_last_link(target->request));
    const bool guarded = policy != SYMLINKS_FOLLOW && policy != SYMLINKS_AS_KERNEL;
    const struct directory *anchor = target->anchor;
    struct walk_options options = {.keep_last_link = keep_last_link,
                                   .literal_tail = use == PATH_OF_TARGET ? target->literal_tail : 0,
                                   .root = anchor == NULL ? target->context->root : NULL};
    for (;; options.read_acls = true) {
        walk_release(walk);
        *walk = anchor != NULL ? walk_at(anchor->fd, anchor->path, path, options)
                               : walk_path(path, options);
        meet_owners(target->context->caller, walk);
        if (!guarded || options.read_acls || !links_need_acls(caller, walk))
            break;
    }
    if (walk->end == WALK_FAILED)
        return explain_failed_walk(target, path, walk);
    if (policy == SYMLINKS_AS_KERNEL)
        return permission_check_links(target, walk);

    const char *reason = NULL;
    const bool replaces = replaces_entry(target->request, use, walk->target.node.mode);
    const struct object *link = guarded ? links_find_unsafe(caller, walk, replaces, &reason) : NULL;
    if (link == NULL)
        return true;
    AUTO_FREE char *owner = user_label_in(caller->accounts, link->node.uid);
    error_set(&target->error, ERROR_SYMLINK_REFUSED, 0,
              "will not follow the link %s, owned by %s: %s", link->path, owner, reason);
    error_hint(&target->error, "if you trust it, use --symlinks=follow");
    return false;
}

static bool check_beneath(struct target *target)
{
    const char *top = target->request->beneath;
    if (top == NULL)
        return true;
    const int beneath = target->descriptor >= 0
                            ? false
                            : walk_ends_beneath(&target->at.walk, &target->context->beneath->node);
    if (beneath < 0)
        return fail_errno(&target->error, ERROR_NOT_BENEATH,
                          "cannot tell whether it lies beneath %s", top);
    return beneath ||
           fail(&target->error, ERROR_NOT_BENEATH, 0, "refused: it does not lie beneath %s", top);
}

static bool classify_missing(struct target *target)
{
    const struct write_request *request = target->request;
    const struct walk *walk = &target->at.walk;
    if (walk->wants_directory)
        return fail(&target->error, ERROR_NOT_REGULAR, EISDIR,
                    "cannot write: the slash at its end names a directory");
    /* A request that needs the file reports that it is missing, whatever else is. */
    if (target_needed_by(target) != NULL || request_removes(request))
        return true;
    if (target->recovered) /* the directories that were made for the file have gone with it */
        return true;
    if (object_was_removed(walk_directory(walk)) && !request->parents)
        return fail(&target->error, ERROR_PARENT_MISSING, ENOENT,
                    "cannot create it: its directory has been removed");
    if (walk->end == WALK_MISSING || request->parents || target_missing_counterpart(target) != NULL)
        return true;
    AUTO_FREE char *missing = path_join(walk_directory(walk)->path, walk->name);
    AUTO_FREE char *way =
        walk->followed_link
            ? text_format("it leads through a symbolic link to %s, and ", walk->target.path)
            : copy_string("");
    error_set(&target->error, ERROR_PARENT_MISSING, ENOENT,
              "cannot create it: %sthe directory %s does not exist", way, missing);
    /* A filter is meant for a file that is there, so the path is most likely wrong. */
    if (request->input != INPUT_FILTER)
        error_hint(&target->error, "%s--parents makes it",
                   walk->followed_link ? "if the link is right, " : "");
    return false;
}

/* An image's "/dev/null" may be any device. */
static bool is_stream(const struct target *target)
{
    const struct walk *walk = &target->at.walk;
    return target->descriptor >= 0 || (target_is_stream(walk) && (target->context->root == NULL ||
                                                                  S_ISREG(walk->target.node.mode)));
}

/* An image often lacks /dev/null, and a write to a masked unit must not make a file of it. */
static bool is_masked_in_image(const struct target *target)
{
    const struct walk *walk = &target->at.walk;
    return target->context->root != NULL && walk->followed_link &&
           strcmp(walk->target.path, "/dev/null") == 0;
}

static bool fail_special(struct target *target, const char *hint)
{
    error_set(&target->error, ERROR_NOT_REGULAR, 0, "refused: it is a %s, not a regular file",
              node_type_text(target_node(target)->mode));
    error_hint(&target->error, "%s", hint);
    return false;
}

/* For a change that is not about content, of a name that exists. Recovery takes any. */
static bool classify_name(struct target *target)
{
    const struct write_request *request = target->request;
    const mode_t mode = target_node(target)->mode;
    target->kind = S_ISREG(mode) ? TARGET_FILE : S_ISDIR(mode) ? TARGET_DIRECTORY : TARGET_OBSTACLE;
    if (request->recovery != RECOVERY_BEFORE_WRITE ||
        (request->mirrors && request_removes(request)))
        return true; /* what --delete has listed is confirmed under the lock */
    if (request->change == CHANGE_MAKE_DIRECTORY)
        return S_ISDIR(mode) || fail_for_directory_of_source(target, &target->at.walk, mode);
    if (S_ISDIR(mode))
        return fail(&target->error, ERROR_NOT_REGULAR, EISDIR, "refused: it is a directory");
    return S_ISREG(mode) || S_ISLNK(mode) || request->special == SPECIAL_REPLACE ||
           fail_special(target, "use --special=replace");
}

static bool classify(struct target *target)
{
    const struct write_request *request = target->request;
    const mode_t mode = target_node(target)->mode;
    if (is_masked_in_image(target)) {
        error_set(&target->error, ERROR_NOT_REGULAR, 0, "refused: it is a link to /dev/null");
        error_hint(&target->error, "--symlinks=replace puts a file in its place");
        return false;
    }
    /* It would share the temporary names of some other file. Only --recover means it so. */
    if (temp_name_is_stem(target->at.walk.name) &&
        (request->recovery == RECOVERY_BEFORE_WRITE || target->at.walk.end == WALK_FOUND))
        return fail(&target->error, ERROR_NOT_REGULAR, 0,
                    "refused: names of this form are kept for safewrite's own files");
    if (request->change != CHANGE_CONTENT && target->at.walk.end == WALK_FOUND)
        return classify_name(target);

    if (is_stream(target)) {
        target->kind = TARGET_STREAM;
    } else if (target->at.walk.end != WALK_FOUND) {
        target->kind = TARGET_MISSING;
        return classify_missing(target);
    } else if (S_ISREG(mode)) {
        target->kind = TARGET_FILE;
    } else if (S_ISDIR(mode)) {
        return fail(&target->error, ERROR_NOT_REGULAR, EISDIR, "cannot write: it is a directory");
    } else if (S_ISLNK(mode)) {
        target->kind = TARGET_OBSTACLE;
        return request->symlinks != SYMLINKS_REFUSE ||
               fail(&target->error, ERROR_SYMLINK_REFUSED, 0, "refused: it is a symbolic link");
    } else if (request->special != SPECIAL_REFUSE) {
        target->kind = request->special == SPECIAL_WRITE ? TARGET_STREAM : TARGET_OBSTACLE;
    } else {
        return fail_special(target, "use --special=write or --special=replace");
    }
    return true;
}

static bool walk_to_target(struct target *target, struct walk *walk)
{
    if (!target_walk(target, target->path, PATH_OF_TARGET, walk))
        return false;
    struct object *found = &walk->target;
    /*
     * The walk's size and link count may have come from a cache. If another run has just
     * replaced the file, the look under the lock shows that.
     */
    if (walk->end == WALK_FOUND && S_ISREG(found->node.mode) && found->mount.kind == MOUNT_REMOTE &&
        node_of(walk->fd, &found->node) < 0 && errno != ENOENT && errno != ESTALE)
        return fail_errno(&target->error, ERROR_IO, "cannot examine it");
    if (target->context->several)
        walk_forget_route(walk);
    return true;
}

bool target_examine(struct target *target)
{
    location_release(&target->at);
    target->links_may_differ = target->shares_inode;
    const bool on_host = target->context->root == NULL && target->anchor == NULL;
    target->descriptor = on_host ? descriptor_by_name(target) : -1;
    if (target->descriptor < 0) {
        AUTO(walk_release) struct walk walk = WALK_INIT;
        if (!walk_to_target(target, &walk))
            return false;
        location_set(&target->at, &target->context->directories, &walk);
        if (target->request->change == CHANGE_CONTENT)
            target->descriptor = descriptor_by_link(&target->at.walk);
    }
    return check_beneath(target) && classify(target);
}

bool target_examine_after(struct target *target, const struct target *previous)
{
    const struct walk *way = &previous->at.walk;
    const char *slash = strrchr(target->path, '/');
    const size_t length = slash != NULL ? (size_t)(slash + 1 - target->path) : 0;
    const bool is_sibling = previous->at.directory != NULL && previous->kind != TARGET_STREAM &&
                            way->end != WALK_PARENT_MISSING && !way->followed_link &&
                            !previous->at.can.remote && descriptor_by_name(target) < 0 &&
                            strncmp(target->path, previous->path, length) == 0 &&
                            strcmp(previous->path + length, way->name) == 0;
    if (!is_sibling || !location_set_beside(&target->at, &previous->at, target->path + length))
        return target_examine(target);
    target->links_may_differ = target->shares_inode;
    user_meet(target->context->caller, target_node(target)->uid, target_node(target)->gid);
    return check_beneath(target) && classify(target);
}

/* Zero if the content cannot be read. */
static uint64_t checksum_of_target(const struct target *target)
{
    uint64_t checksum = 0;
    return target->at.readable &&
                   content_checksum(target->at.fd, 0, target_node(target)->size, &checksum) == 0
               ? checksum
               : 0;
}

void target_remember_content(struct target *target)
{
    target->checksum = target->at.can.unsteady_times ? checksum_of_target(target) : 0;
}

static bool has_remembered_content(const struct target *target, const struct node *now)
{
    return target->checksum != 0 && now->size == target_node(target)->size &&
           checksum_of_target(target) == target->checksum;
}

static bool check_sameness(struct target *target, const struct node *now, enum sameness sameness)
{
    struct node before = *target_node(target);
    if (target->links_may_differ) {
        before.links = now->links;
        before.changed = now->changed;
    }
    if (sameness >= SAME_ATTRIBUTES &&
        (!attributes_equal(attributes_of(&before), attributes_of(now)) ||
         before.links != now->links))
        return target_moved(target, "its owner, mode or links are no longer the same");
    return sameness < SAME_CONTENT || node_untouched(&before, now) ||
           has_remembered_content(target, now) ||
           target_moved(target, "it was modified without the lock");
}

/* The file alone would not tell: a copy of its directory may hold another link to it. */
static bool path_leads_to_directory(const struct target *target)
{
    const size_t name_length = strlen(target->at.walk.name);
    AUTO_FREE char *path =
        text_format("%.*s", (int)(strlen(target->path) - name_length), target->path);
    const bool forbids_links = target->literal_tail > name_length;
    AUTO_CLOSE int fd = forbids_links ? fd_open_without_links(AT_FDCWD, path, O_PATH) : -1;
    const struct node *ours = &target->at.directory->node;
    struct node node;
    return (forbids_links ? fd >= 0 && node_at(fd, "", &node) == 0
                          : node_at(AT_FDCWD, path, &node) == 0) &&
           node_same(&node, ours) && !node_crosses_mount(&node, ours);
}

/*
 * If no policy has a say in the way there, it is enough that the path leads to our directory, and
 * the name there to the file that we hold open.
 */
static bool is_plainly_the_same(const struct target *target, struct node *now)
{
    const struct location *at = &target->at;
    return at->fd >= 0 && !at->walk.followed_link && !at->can.remote &&
           target->context->root == NULL && target->anchor == NULL &&
           target->request->beneath == NULL &&
           node_at(at->directory->fd, at->walk.name, now) == 0 && now->mount_id != 0 &&
           now->mount_id == target_node(target)->mount_id && node_same(now, target_node(target)) &&
           (strcmp(target->path, at->walk.name) == 0 || path_leads_to_directory(target));
}

bool target_confirm(struct target *target, enum sameness sameness)
{
    struct node node;
    if (is_plainly_the_same(target, &node)) {
        if (!check_sameness(target, &node, sameness))
            return false;
        target->at.walk.target.node = node;
        user_meet(target->context->caller, node.uid, node.gid);
        return true;
    }

    AUTO(walk_release) struct walk now = WALK_INIT;
    if (!walk_to_target(target, &now))
        return false;
    if (!walk_same(&now, &target->at.walk) ||
        (now.target.node.mode & S_IFMT) != (target_node(target)->mode & S_IFMT))
        return target_moved(target, "the path leads to another file");
    if (!check_sameness(target, &now.target.node, sameness))
        return false;
    location_set(&target->at, &target->context->directories, &now);
    return check_beneath(target) && classify(target);
}
