/*
 * Targets that cannot be replaced: descriptors, devices and the kernel's interfaces. The input is
 * still staged and checked first, but what has been written cannot be taken back.
 */
#include "base/fd.h"
#include "base/signals.h"
#include "fs/copy.h"
#include "write/op/op.h"
#include "write/permission.h"
#include "write/warnings.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

static const char *option_that_needs_a_file(const struct update *update)
{
    const struct write_request *request = update->target.request;
    return request->input == INPUT_FILTER       ? "--filter"
           : request->edit.kind == EDIT_LINE    ? "--line"
           : request->edit.kind == EDIT_BLOCK   ? "--block"
           : digest_present(&request->if_match) ? "--if-match"
           : update->verified                   ? "--verify"
           : request->backup                    ? "--backup"
           : request->diff                      ? "--diff"
           : request->mode != NULL              ? "--mode"
           : request_sets_owner(request)        ? "--owner"
                                                : NULL;
}

bool stream_check_request(struct update *update)
{
    struct target *target = &update->target;
    const struct write_request *request = target->request;
    const char *option = option_that_needs_a_file(update);
    if (target->context->several || request->input == INPUT_BATCH)
        return fail(&target->error, ERROR_USAGE, 0, "it is a stream, which cannot be %s",
                    request->input == INPUT_BATCH ? "in a batch" : "one of several targets");
    if (option != NULL)
        return fail(&target->error, ERROR_USAGE, 0, "%s needs a regular file, and this is a stream",
                    option);
    if (target->descriptor == STDOUT_FILENO && request->stdout_is_taken)
        return fail(&target->error, ERROR_USAGE, 0, "--json and the target cannot both use stdout");
    if (request->strategy == STRATEGY_ATOMIC || request->strategy == STRATEGY_RENAME)
        return fail(&target->error, ERROR_ATOMIC_IMPOSSIBLE, 0,
                    "cannot replace it atomically: it is a stream");

    const int fd = target->descriptor;
    if (fd >= 0 && (!fd_inherited(fd) || (RETRY(fcntl(fd, F_GETFL)) & O_ACCMODE) == O_RDONLY))
        return fail(&target->error, ERROR_IO, EBADF,
                    "cannot write: descriptor %d is not open for writing", fd);
    return true;
}

/* Through /proc, since the socket's own path may be too long for an address, or have changed. */
static int connect_to(struct location *at)
{
    static const int types[] = {SOCK_STREAM, SOCK_DGRAM, SOCK_SEQPACKET};
    const struct fd_path path = fd_path(location_handle(at));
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

static bool open_stream(struct target *target, int *fd)
{
    if (target->descriptor >= 0)
        *fd = fd_duplicate(target->descriptor);
    else if (S_ISSOCK(target_node(target)->mode))
        *fd = connect_to(&target->at);
    else
        *fd = walk_open(&target->at.walk, O_WRONLY | (target->request->append ? O_APPEND : 0));
    if (*fd >= 0)
        return true;
    if (errno == ESTALE)
        return target_moved(target, "the name holds another file");
    return errno_is_refusal(errno) ? fail_denied(target, target->path, OPERATION_WRITE)
                                   : fail_errno(&target->error, ERROR_IO, "cannot open it");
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

static bool check_stage(struct update *update)
{
    return stage_check_intact(&update->input.stage, &update->target.context->syncer) == 0 ||
           fail_system(&update->target.error, ERROR_IO, "cannot keep the staged input");
}

static bool deliver(struct update *update)
{
    struct target *target = &update->target;
    const struct syncer *syncer = &target->context->syncer;
    AUTO_CLOSE int fd = -1;
    if (!open_stream(target, &fd))
        return false;
    if (pour(&update->input.stage, fd) < 0 || stage_check_intact(&update->input.stage, syncer) < 0)
        return fail_errno(&target->error, ERROR_STREAM_FAILED, "cannot write to it");

    /* Only storage has anything to sync. */
    struct node node;
    const bool stored = node_of(fd, &node) == 0 &&
                        (S_ISBLK(node.mode) || (S_ISREG(node.mode) && target->descriptor >= 0));
    update->report.synced = stored && sync_file(syncer, fd) == 0;
    return ((!stored || update->report.synced || errno == EINVAL) && fd_close(&fd) == 0) ||
           fail_errno(&target->error, ERROR_STREAM_FAILED, "cannot finish writing to it");
}

static bool nothing_to_do(struct update *update)
{
    (void)update;
    return true;
}

/* It is never one of a set, and keeps no work to finish. */
const struct op op_stream = {
    .prepare = nothing_to_do,
    .confirm = check_stage,
    .apply = deliver,
    .rollback = nothing_to_do,
    .phase = PHASE_IN_PLACE,
};
