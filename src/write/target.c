#include "write/target.h"

#include "access/links.h"
#include "base/fd.h"
#include "base/parse.h"
#include "base/text.h"
#include "write/permission.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

/* These names mean a descriptor even where /dev or /proc is absent. */
static int descriptor_by_name(const char *path)
{
    static const char *const directories[] = {"/dev/fd/", "/proc/self/fd/"};
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return STDOUT_FILENO;
    if (strcmp(path, "/dev/stderr") == 0)
        return STDERR_FILENO;
    for (size_t i = 0; i < COUNT_OF(directories); i++) {
        const size_t length = strlen(directories[i]);
        long long number = 0;
        if (strncmp(path, directories[i], length) == 0 &&
            parse_number(path + length, INT_MAX, &number))
            return (int)number;
    }
    return -1;
}

/* A link to one of them, such as a container's log file, means the descriptor too. */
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

static bool explain_failed_walk(struct job *job, const char *path, const struct walk *walk)
{
    errno = walk->errnum;
    if (errno_is_refusal(errno))
        return fail_denied(job, path, OPERATION_REACH);
    const enum error_code code = errno == ENOTDIR || errno == ENOENT ? ERROR_PARENT_MISSING
                                 : errno == ELOOP                    ? ERROR_SYMLINK_REFUSED
                                                                     : ERROR_IO;
    return fail_errno(job->error, code, "cannot resolve the path");
}

static bool replaces_entry(const struct write_request *request, enum path_use use, mode_t mode)
{
    return use == PATH_OF_BACKUP || S_ISLNK(mode) ||
           (request->special == SPECIAL_REPLACE && !S_ISREG(mode) && !S_ISDIR(mode));
}

bool target_walk(struct job *job, const char *path, enum path_use use, struct walk *walk)
{
    const enum symlink_policy policy = job->request->symlinks;
    const bool keep_last_link =
        use == PATH_OF_BACKUP ||
        (use == PATH_OF_TARGET && (policy == SYMLINKS_REFUSE || policy == SYMLINKS_REPLACE));
    const bool guarded = policy != SYMLINKS_FOLLOW && policy != SYMLINKS_AS_KERNEL;
    struct walk_options options = {.keep_last_link = keep_last_link};
    for (;; options.read_acls = true) {
        walk_release(walk);
        *walk = walk_path(path, options);
        if (!guarded || options.read_acls || !links_need_acls(&job->caller, walk))
            break;
    }
    if (walk->end == WALK_FAILED)
        return explain_failed_walk(job, path, walk);
    if (policy == SYMLINKS_AS_KERNEL)
        return permission_check_links(job, walk);

    const char *reason = NULL;
    const bool replaces = replaces_entry(job->request, use, walk->target.node.mode);
    const struct object *link =
        guarded ? links_find_unsafe(&job->caller, walk, replaces, &reason) : NULL;
    if (link == NULL)
        return true;
    AUTO_FREE char *owner = user_label(link->node.uid);
    error_set(job->error, ERROR_SYMLINK_REFUSED, 0, "will not follow the link %s, owned by %s: %s",
              link->path, owner, reason);
    error_hint(job->error, "if you trust it, use --symlinks=follow");
    return false;
}

static bool check_beneath(struct job *job, const struct target *target)
{
    if (job->request->beneath == NULL)
        return true;
    const int beneath =
        target->descriptor >= 0 ? false : walk_ends_beneath(&target->walk, &job->beneath);
    if (beneath < 0)
        return fail_errno(job->error, ERROR_NOT_BENEATH, "cannot tell whether it lies beneath %s",
                          job->request->beneath);
    return beneath || fail(job->error, ERROR_NOT_BENEATH, 0, "refused: it does not lie beneath %s",
                           job->request->beneath);
}

static bool classify_missing(struct job *job, const struct walk *walk)
{
    const enum existence existence = job->request->existence;
    if (walk->wants_directory)
        return fail(job->error, ERROR_NOT_REGULAR, EISDIR,
                    "cannot write: the slash at its end names a directory");
    /* A request that needs the file reports that it is missing, whatever else is. */
    if (existence == EXISTENCE_REQUIRED || digest_present(&job->request->if_match))
        return true;
    if (object_was_removed(walk_directory(walk)) && !job->request->parents)
        return fail(job->error, ERROR_PARENT_MISSING, ENOENT,
                    "cannot create it: its directory has been removed");
    if (walk->end == WALK_MISSING || job->request->parents)
        return true;
    AUTO_FREE char *missing = path_join(walk_directory(walk)->path, walk->name);
    error_set(job->error, ERROR_PARENT_MISSING, ENOENT,
              "cannot create it: the directory %s does not exist", missing);
    error_hint(job->error, "--parents makes it");
    return false;
}

static bool classify(struct job *job, struct target *target)
{
    const struct write_request *request = job->request;
    const struct walk *walk = &target->walk;
    const mode_t mode = walk->target.node.mode;
    if (target->descriptor >= 0 || target_is_stream(walk)) {
        target->kind = TARGET_STREAM;
    } else if (walk->end != WALK_FOUND) {
        target->kind = TARGET_MISSING;
        return classify_missing(job, walk);
    } else if (S_ISREG(mode)) {
        target->kind = TARGET_FILE;
        if (walk->target.node.links > 1 && walk->target.mount.kind == MOUNT_REMOTE)
            node_recount_links(walk->fd, &target->walk.target.node);
    } else if (S_ISDIR(mode)) {
        return fail(job->error, ERROR_NOT_REGULAR, EISDIR, "cannot write: it is a directory");
    } else if (S_ISLNK(mode)) {
        target->kind = TARGET_OBSTACLE;
        return request->symlinks == SYMLINKS_REPLACE ||
               fail(job->error, ERROR_SYMLINK_REFUSED, 0, "refused: it is a symbolic link");
    } else if (request->special != SPECIAL_REFUSE) {
        target->kind = request->special == SPECIAL_WRITE ? TARGET_STREAM : TARGET_OBSTACLE;
    } else {
        error_set(job->error, ERROR_NOT_REGULAR, 0, "refused: it is a %s, not a regular file",
                  node_type_text(mode));
        error_hint(job->error, "use --special=write or --special=replace");
        return false;
    }
    return true;
}

bool target_examine(struct job *job, struct target *target)
{
    const struct write_request *request = job->request;
    target_release(target);
    target->descriptor = descriptor_by_name(request->path);
    if (target->descriptor < 0) {
        if (!target_walk(job, request->path, PATH_OF_TARGET, &target->walk))
            return false;
        target->descriptor = descriptor_by_link(&target->walk);
        free(job->result->resolved);
        job->result->resolved =
            target->walk.followed_link ? copy_string(target->walk.target.path) : NULL;
    }
    return check_beneath(job, target) && classify(job, target);
}

bool target_open(struct job *job, struct target *target, bool or_write)
{
    if (target->kind != TARGET_FILE || target->fd >= 0)
        return true;
    target->fd = walk_open(&target->walk, O_RDONLY | O_NONBLOCK);
    target->readable = target->fd >= 0;
    if (target->fd < 0 && errno == EACCES && or_write)
        target->fd = walk_open(&target->walk, O_WRONLY | O_APPEND | O_NONBLOCK);

    if (target->fd >= 0 || errno_is_refusal(errno) || errno == ETXTBSY)
        return true;
    return errno == ESTALE ? job_look_again(job, "the name holds another file")
                           : fail_errno(job->error, ERROR_IO, "cannot open it");
}

bool target_require_readable(struct job *job, const struct target *target, const char *purpose)
{
    if (target->kind == TARGET_OBSTACLE)
        return fail(job->error, ERROR_NOT_REGULAR, 0, "a %s has no content for %s",
                    node_type_text(target->walk.target.node.mode), purpose);
    if (target->kind == TARGET_MISSING || target->readable)
        return true;
    errno = EACCES;
    (void)fail_denied(job, job->request->path, OPERATION_READ);
    error_hint(job->error, "%s needs the old content", purpose);
    return false;
}

mode_t target_tolerated_rights(const struct job *job, const struct target *target)
{
    /* A file system that imposes a mode would impose it on a new target too. */
    struct attributes otherwise = attributes_of(&target->walk.target.node);
    if (target->kind != TARGET_FILE)
        otherwise.mode = ACCESSPERMS;
    return otherwise.mode & job_attributes(job, otherwise).mode;
}

void target_release(struct target *target)
{
    walk_release(&target->walk);
    fd_release(&target->fd);
    *target = TARGET_INIT;
}

bool target_confirm(struct job *job, struct target *target, enum sameness sameness)
{
    AUTO(target_release) struct target now = TARGET_INIT;
    if (!target_examine(job, &now))
        return false;
    if (!walk_same(&now.walk, &target->walk))
        return job_look_again(job, "the path leads to another file");

    const struct node *before = &target->walk.target.node;
    const struct node *after = &now.walk.target.node;
    if (sameness >= SAME_ATTRIBUTES &&
        (!attributes_equal(attributes_of(before), attributes_of(after)) ||
         before->links != after->links))
        return job_look_again(job, "its owner, mode or links are no longer the same");
    if (sameness >= SAME_CONTENT && !node_untouched(before, after))
        return job_look_again(job, "it was modified without the lock");

    const struct walk stale = target->walk;
    target->walk = now.walk;
    now.walk = stale;
    return true;
}
