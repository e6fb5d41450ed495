#include "write/content/pipeline.h"

#include "base/fd.h"
#include "base/signals.h"
#include "fs/open_files.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>

static const double seconds_to_redirect = 1;

static bool is_end(int flags, bool writing)
{
    return flags >= 0 && (!writing || flags_allow_writing(flags));
}

/* The usual number is tried again last, since a shell may move the pipe there during the search. */
int pipe_find_end(int proc, const struct node *pipe, bool writing)
{
    const int usual = writing ? STDOUT_FILENO : STDIN_FILENO;
    if (is_end(open_file_flags(proc, usual, pipe), writing))
        return usual;
    AUTO(open_files_release) struct open_files files = open_files_search(proc, pipe);
    while (open_files_next(&files))
        if (is_end(files.flags, writing))
            return files.number;
    return is_end(open_file_flags(proc, usual, pipe), writing) ? usual : -1;
}

bool pipe_has_hung_up(int reader)
{
    struct pollfd wanted = {.fd = reader, .events = POLLRDHUP};
    return RETRY(poll(&wanted, 1, 0)) > 0;
}

/* Unlike a pipe, a socket has an inode for each end. Zero if the kernel does not tell the other. */
static ino_t socket_peer(ino_t inode)
{
    const struct {
        struct nlmsghdr header;
        struct unix_diag_req body;
    } question = {
        {sizeof question, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0},
        {.sdiag_family = AF_UNIX,
         .udiag_ino = (uint32_t)inode,
         .udiag_show = UDIAG_SHOW_PEER,
         .udiag_cookie = {UINT32_MAX, UINT32_MAX}},
    };
    struct {
        struct nlmsghdr header;
        struct unix_diag_msg body;
        struct rtattr attribute;
        uint32_t peer;
    } answer = {0};
    AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    return fd >= 0 && RETRY(send(fd, &question, sizeof question, 0)) > 0 &&
                   RETRY(recv(fd, &answer, sizeof answer, MSG_DONTWAIT)) == sizeof answer &&
                   answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
                   answer.attribute.rta_type == UNIX_DIAG_PEER
               ? answer.peer
               : 0;
}

static pid_t socket_maker(int fd)
{
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ? peer.pid : 0;
}

/* The pidfd is that of `proc` only if the process is still there after it was taken. */
static bool take_hold(struct producer *producer, pid_t pid)
{
    producer->pidfd = (int)RETRY(syscall(SYS_pidfd_open, pid, 0));
    return process_read(producer->proc, &producer->facts);
}

/*
 * A shell's child gets the pipe under a spare number, and moves it and its own input into place
 * when it first runs. Returns false if it has only had the pipe in passing.
 */
static bool await_redirection(struct producer *producer, int number)
{
    const double deadline = seconds_now() + seconds_to_redirect;
    struct process *facts = &producer->facts;
    while (number > STDERR_FILENO && facts->forked && process_is_busy(facts) &&
           seconds_now() < deadline && signals_pending() == 0) {
        nap_milliseconds(0);
        number = pipe_find_end(producer->proc, &producer->pipe, true);
        if (!process_read(producer->proc, facts) || facts->exiting)
            return true;
    }
    return number >= 0;
}

static void release(struct producer *producer)
{
    fd_release(&producer->proc);
    fd_release(&producer->pidfd);
    fd_release(&producer->reader);
}

/* With no inode number in `pipe`, the process is taken to be its writer. */
static bool add_if_writer(struct pipeline *pipeline, pid_t pid, const struct node *pipe, int reader,
                          bool is_caller)
{
    struct producer producer = {process_open(pid), -1, is_caller, *pipe, .reader = -1};
    const int number = pipe->inode != 0 ? pipe_find_end(producer.proc, pipe, true) : STDOUT_FILENO;
    if (number < 0 || !take_hold(&producer, pid) ||
        (!is_caller && !await_redirection(&producer, number)) ||
        (producer.reader = fd_duplicate(reader)) < 0) {
        release(&producer);
        return false;
    }
    pipeline->producers = grow(pipeline->producers, pipeline->count, sizeof producer);
    pipeline->producers[pipeline->count++] = producer;
    return true;
}

/* The writer was most likely started just before the `consumer`. Returns its pid, or 0. */
static pid_t add_writer_among(struct pipeline *pipeline, const struct pid_list *children,
                              pid_t consumer, const struct node *pipe, int reader)
{
    size_t start = 0;
    while (start < children->count && children->pids[start] != consumer)
        start++;
    for (size_t back = 1; back <= children->count && !pipe_has_hung_up(reader); back++) {
        const pid_t pid = children->pids[(start + children->count - back) % children->count];
        if (pid != consumer && add_if_writer(pipeline, pid, pipe, reader, false))
            return pid;
    }
    return 0;
}

/*
 * It is looked at before it is opened, since opening a device can have effects. The process must
 * still have it afterwards, or else its writer may have been cut short before we held it.
 */
static int open_input_pipe(int proc, struct node *pipe)
{
    if (open_file_identify(proc, STDIN_FILENO, pipe) < 0 || !S_ISFIFO(pipe->mode))
        return -1;
    AUTO_CLOSE int handle = fd_open(proc, "fd/0", O_PATH, 0);
    if (handle < 0 || node_of(handle, pipe) < 0 || !S_ISFIFO(pipe->mode))
        return -1;
    AUTO_CLOSE int reader = fd_open(AT_FDCWD, fd_path(handle).text, O_RDONLY | O_NONBLOCK, 0);
    return open_file_flags(proc, STDIN_FILENO, pipe) >= 0 ? fd_take(&reader) : -1;
}

/*
 * The first command inherits the shell's own input, which is no part of the pipeline. A shell that
 * runs the last command itself has moved that input to a spare number meanwhile.
 */
static bool is_input_of_shell(int shell, const struct node *pipe, const struct node *ours)
{
    return open_file_flags(shell, STDIN_FILENO, pipe) >= 0 ||
           (open_file_flags(shell, STDIN_FILENO, ours) >= 0 &&
            pipe_find_end(shell, pipe, false) >= 0);
}

static bool add_children(struct pipeline *pipeline, pid_t parent, pid_t consumer,
                         const struct node *ours, int input)
{
    AUTO(pid_list_release) struct pid_list children = process_list_children(parent);
    consumer = add_writer_among(pipeline, &children, consumer, ours, input);
    AUTO_CLOSE int shell = consumer != 0 ? process_open(parent) : -1;
    while (consumer != 0 && pipeline->count < children.count) {
        struct node pipe;
        AUTO_CLOSE int reader =
            open_input_pipe(pipeline->producers[pipeline->count - 1].proc, &pipe);
        if (reader < 0 || is_input_of_shell(shell, &pipe, ours) ||
            pipe_find_end(shell, &pipe, true) >= 0)
            break;
        consumer = add_writer_among(pipeline, &children, consumer, &pipe, reader);
        pipeline->partial = consumer == 0;
    }
    return pipeline->count > 0;
}

/* It begins with our own children, since a shell may start <(command) just before it becomes us. */
void pipeline_find(struct pipeline *pipeline, int input)
{
    struct node pipe;
    if (pipe_has_hung_up(input) || node_of(input, &pipe) < 0 || !proc_is_ours())
        return;
    if (S_ISSOCK(pipe.mode) && (pipe.inode = socket_peer(pipe.inode)) == 0) {
        const pid_t maker = socket_maker(input);
        if (maker > 0 && process_is_ancestor(maker))
            (void)add_if_writer(pipeline, maker, &pipe, input, true);
        return;
    }
    struct process process;
    for (pid_t pid = getpid(), below = 0; !pipe_has_hung_up(input);
         below = pid, pid = process.parent)
        if ((below != 0 && add_if_writer(pipeline, pid, &pipe, input, true)) ||
            add_children(pipeline, pid, below, &pipe, input) || !process_describe(pid, &process))
            return;
}

void pipeline_release(struct pipeline *pipeline)
{
    while (pipeline->count > 0)
        release(&pipeline->producers[--pipeline->count]);
    free(pipeline->producers);
    *pipeline = (struct pipeline){0};
}
