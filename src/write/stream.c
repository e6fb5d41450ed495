#include "write/stream.h"

#include "base/fd.h"
#include "base/signals.h"
#include "fs/copy.h"
#include "write/conditions.h"
#include "write/hooks.h"
#include "write/permission.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

static const char *option_that_needs_a_file(const struct write_request *request)
{
    return request->source == SOURCE_FILTER     ? "--filter"
           : digest_present(&request->if_match) ? "--if-match"
           : request->verify != NULL            ? "--verify"
           : request->backup                    ? "--backup"
           : request->mode != NULL              ? "--mode"
           : request_sets_owner(request)        ? "--owner"
                                                : NULL;
}

static bool check_request(struct job *job, const struct target *target)
{
    const struct write_request *request = job->request;
    const char *option = option_that_needs_a_file(request);
    if (option != NULL)
        return fail(job->error, ERROR_USAGE, 0, "%s needs a regular file, and this is a stream",
                    option);
    if (target->descriptor == STDOUT_FILENO && request->stdout_is_taken)
        return fail(job->error, ERROR_USAGE, 0, "--json and the target cannot both use stdout");
    if (request->strategy == STRATEGY_ATOMIC || request->strategy == STRATEGY_RENAME)
        return fail(job->error, ERROR_ATOMIC_IMPOSSIBLE, 0,
                    "cannot replace it atomically: it is a stream");

    const int fd = target->descriptor;
    if (fd >= 0 && (!fd_inherited(fd) || (RETRY(fcntl(fd, F_GETFL)) & O_ACCMODE) == O_RDONLY))
        return fail(job->error, ERROR_IO, EBADF,
                    "cannot write: descriptor %d is not open for writing", fd);
    return true;
}

/* Through /proc, since the socket's own path may be too long for an address, or have changed. */
static int connect_to(const struct walk *walk)
{
    static const int types[] = {SOCK_STREAM, SOCK_DGRAM, SOCK_SEQPACKET};
    const struct fd_path path = fd_path(walk->fd);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path, path.text, strlen(path.text));
    errno = EPROTOTYPE;
    for (size_t i = 0; i < COUNT_OF(types) && errno == EPROTOTYPE; i++) {
        AUTO_CLOSE int fd = socket(AF_UNIX, types[i] | SOCK_CLOEXEC, 0);
        if (fd >= 0 &&
            RETRY_UNTIL_STOPPED(connect(fd, (struct sockaddr *)&address, sizeof address)) == 0)
            return fd_take(&fd);
    }
    return -1;
}

static bool open_stream(struct job *job, const struct target *target, int *fd)
{
    if (target->descriptor >= 0)
        *fd = RETRY(fcntl(target->descriptor, F_DUPFD_CLOEXEC, 0));
    else if (S_ISSOCK(target->walk.target.node.mode))
        *fd = connect_to(&target->walk);
    else
        *fd = walk_open(&target->walk, O_WRONLY | (job->request->append ? O_APPEND : 0));
    if (*fd >= 0)
        return true;
    if (errno == ESTALE)
        return job_look_again(job, "the name holds another file");
    return errno_is_refusal(errno) ? fail_denied(job, job->request->path, OPERATION_WRITE)
                                   : fail_errno(job->error, ERROR_IO, "cannot open it");
}

/* The kernel's interfaces want a value in one write, which a buffer this large gives them. */
static int pour(const struct stage *stage, int fd)
{
    AUTO_FREE char *buffer = resize(NULL, buffer_share(stage->size), 1);
    for (off_t done = 0; done < stage->size;) {
        const size_t size = buffer_share(stage->size - done);
        const ssize_t count = fd_read_exactly(stage->file.hold, buffer, size, done) < 0
                                  ? -1
                                  : fd_write_some(fd, buffer, size);
        if (count < 0)
            return -1;
        done += count;
    }
    return 0;
}

static bool deliver(struct job *job, const struct target *target, const struct stage *stage)
{
    if (job_check_intact(job, stage->file.hold) < 0)
        return fail_system(job->error, ERROR_IO, "cannot keep the staged input");
    AUTO_CLOSE int fd = -1;
    if (!open_stream(job, target, &fd))
        return false;
    if (pour(stage, fd) < 0 || job_check_intact(job, stage->file.hold) < 0)
        return fail_errno(job->error, ERROR_STREAM_FAILED, "cannot write to it");
    job->result->committed = true;

    /* Only storage has anything to sync. */
    struct node node;
    const bool stored = node_of(fd, &node) == 0 &&
                        (S_ISBLK(node.mode) || (S_ISREG(node.mode) && target->descriptor >= 0));
    const bool synced = stored && job_sync_file(job, fd) == 0;
    if ((stored && !synced && errno != EINVAL) || fd_close(&fd) < 0)
        return fail_errno(job->error, ERROR_STREAM_FAILED, "cannot finish writing to it");
    job->result->durable = synced && job_syncs_hold(job);
    return true;
}

bool stream_write(struct job *job, struct target *target, struct stage *stage)
{
    const struct write_request *request = job->request;
    struct write_result *result = job->result;
    if (!check_request(job, target) || !conditions_check(job, target, false))
        return false;
    if (result->action != ACTION_NONE)
        return true;
    if (!permission_check_stream(job, target))
        return false;
    if ((!stage->complete && !stage_input(job, target, stage)) ||
        !conditions_digest_result(job, target, stage))
        return false;
    if (request->append && stage->size == 0)
        return finish_unchanged(job, target);

    job_note(job, "it cannot be replaced, so the input is written straight to it");
    if (!hook_validate(job, target, stage) || (!request->dry_run && !deliver(job, target, stage)))
        return false;
    result->action = request->append ? ACTION_APPENDED : ACTION_REPLACED;
    result->choice.strategy = STRATEGY_STREAM;
    return true;
}
