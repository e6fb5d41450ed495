#include "write/parents.h"

#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "write/permission.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

/* Nothing opens a directory as it makes it, so --owner must not give away one swapped in since. */
static bool looks_new(const struct job *job, int fd, const struct node *node)
{
    enum {
        DOT_ENTRY_SIZE = 24
    };
    char entries[2 * sizeof(struct dirent64)];
    const ssize_t size = RETRY(getdents64(fd, entries, sizeof entries));
    return node->uid == job->caller.uid && size >= 0 && size <= 2 * (ssize_t)DOT_ENTRY_SIZE;
}

static bool set_up(struct job *job, struct made_directory *made, const char *path)
{
    const struct owner owner = job->request->owner;
    AUTO_CLOSE int fd = fd_open(made->parent, made->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW, 0);
    if (fd < 0 || node_of(fd, &made->node) < 0)
        return fail_system(job->error, ERROR_IO, "cannot open the new directory %s", path);
    if (request_sets_owner(job->request)) {
        if (!looks_new(job, fd, &made->node))
            return job_look_again(job, "a directory that was just made is already in use");
        if (RETRY(fchown(fd, owner.uid, owner.gid)) < 0)
            return fail_system(job->error, ERROR_IO, "cannot set the owner of %s", path);
    }
    if (job_sync_directory(job, fd, -1) < 0 || job_sync_directory(job, made->parent, fd) < 0)
        return fail_system(job->error, ERROR_IO, "cannot sync the new directory %s", path);
    job_note(job, "made the directory %s", path);
    return true;
}

/* Our exit 0 must not hang on whether that run lives to sync it. */
static bool sync_made_by_another(struct job *job, const struct walk *walk, const char *path)
{
    return job_sync_directory(job, walk->directory_fd, -1) == 0 || errno == EACCES ||
           fail_system(job->error, ERROR_IO, "cannot sync the new directory %s", path);
}

static bool make_next(struct job *job, const struct walk *walk, struct parents *parents)
{
    AUTO_FREE char *path = path_join(walk_directory(walk)->path, walk->name);
    AUTO_CLOSE int parent = RETRY(fcntl(walk->directory_fd, F_DUPFD_CLOEXEC, 0));

    /* As in mkdir -p, the umask cannot keep us out of our own directory. */
    umask(job->umask & ~(mode_t)S_IRWXU);
    const int result = parent < 0 ? -1 : RETRY(mkdirat(parent, walk->name, ACCESSPERMS));
    umask(job->umask);
    if (result < 0 && errno == EEXIST) /* a racing run has made it */
        return sync_made_by_another(job, walk, path);
    if (result < 0 && errno == ENOENT)
        return job_look_again(job, "one of its directories has been removed");
    if (result < 0)
        return errno_is_refusal(errno)
                   ? fail_denied(job, job->request->path, OPERATION_ENTRY)
                   : fail_system(job->error, ERROR_IO, "cannot make the directory %s", path);

    parents->made = resize(parents->made, parents->count + 1, sizeof *parents->made);
    struct made_directory *made = &parents->made[parents->count++];
    *made = (struct made_directory){fd_take(&parent), .parent_node = walk_directory(walk)->node};
    memcpy(made->name, walk->name, sizeof made->name);
    return set_up(job, made, path);
}

/* One at a time, so that each is judged by the policy on links and by --beneath. */
bool parents_make(struct job *job, struct target *target, struct parents *parents)
{
    if (!job->request->parents || job->request->dry_run)
        return true;
    for (unsigned depth = 0; target->walk.end == WALK_PARENT_MISSING; depth++) {
        if (depth > PATH_MAX / 2)
            return job_look_again(job, "its directories keep vanishing");
        if (!make_next(job, &target->walk, parents) || !target_examine(job, target))
            return false;
    }
    return target->kind != TARGET_STREAM || job_look_again(job, "it has become a stream");
}

bool parents_descend(const struct parents *parents, const struct node *ancestor,
                     const struct node *directory)
{
    for (size_t i = parents->count; i-- > 0 && !node_same(directory, ancestor);)
        if (node_same(directory, &parents->made[i].node))
            directory = &parents->made[i].parent_node;
    return node_same(directory, ancestor) && !node_crosses_mount(directory, ancestor);
}

void parents_release(struct parents *parents)
{
    while (parents->count > 0) {
        struct made_directory *made = &parents->made[--parents->count];
        /* One that somebody else has begun to use is not empty, and stays. */
        if (parents->result->action == ACTION_NONE || parents->result->action == ACTION_UNCHANGED)
            (void)RETRY(unlinkat(made->parent, made->name, AT_REMOVEDIR));
        fd_release(&made->parent);
    }
    free(TAKE(parents->made));
}
