/* refuse [--if-made] ERRNO CALL[,CALL]... COMMAND [ARG]...
 *
 * Runs COMMAND with the named system calls failing, as an old kernel (ENOSYS) or a container's
 * seccomp profile (EPERM) makes them fail. The name O_TMPFILE stands for openat with that flag,
 * and PIDFD_GET_INFO for that ioctl.
 *
 * A note lies in the directory $UNFIRED_FAULTS until one of the calls is made, so a test whose
 * refusal never came about fails. With --if-made there is no note.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <seccomp.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    EXIT_TROUBLE = 125,
    LAST_ERRNO = 255,
    IOCTL_TYPE_AND_NUMBER = 0xffff,
    GET_PIDFD_INFO = 0xff0b,
};

static int errno_named(const char *name)
{
    for (int number = 1; number <= LAST_ERRNO; number++) {
        const char *known = strerrorname_np(number);
        if (known && strcmp(known, name) == 0)
            return number;
    }
    errx(EXIT_TROUBLE, "unknown errno %s", name);
}

static int add_refusal(scmp_filter_ctx filter, uint32_t action, const char *call)
{
    if (strcmp(call, "O_TMPFILE") == 0)
        return seccomp_rule_add(filter, action, SCMP_SYS(openat), 1,
                                SCMP_A2(SCMP_CMP_MASKED_EQ, O_TMPFILE, O_TMPFILE));
    if (strcmp(call, "PIDFD_GET_INFO") == 0)
        return seccomp_rule_add(filter, action, SCMP_SYS(ioctl), 1,
                                SCMP_A1(SCMP_CMP_MASKED_EQ, IOCTL_TYPE_AND_NUMBER, GET_PIDFD_INFO));
    return seccomp_rule_add(filter, action, seccomp_syscall_resolve_name(call), 0);
}

static scmp_filter_ctx load_filter(uint32_t action, char *calls)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    if (!filter)
        errx(EXIT_TROUBLE, "cannot make a seccomp filter");
    while (calls) {
        const char *call = strsep(&calls, ",");
        if (add_refusal(filter, action, call) != 0)
            errx(EXIT_TROUBLE, "cannot refuse %s", call);
    }
    if (seccomp_load(filter) != 0)
        errx(EXIT_TROUBLE, "cannot load the seccomp filter");
    return filter;
}

static char *leave_note(const char *calls)
{
    const char *directory = getenv("UNFIRED_FAULTS");
    char *note = NULL;
    if (!directory || asprintf(&note, "%s/refuse.XXXXXX", directory) < 0)
        errx(EXIT_TROUBLE, "UNFIRED_FAULTS must name a directory");
    const int fd = mkstemp(note);
    if (fd < 0 || dprintf(fd, "never fired: refuse %s\n", calls) < 0 || close(fd) != 0)
        err(EXIT_TROUBLE, "%s", note);
    return note;
}

/* Fails each call that `listener` reports, until the process behind `command` has ended. */
static _Noreturn void answer_calls(int listener, int command, int errnum, const char *note)
{
    struct pollfd watched[] = {{listener, POLLIN, 0}, {command, POLLIN, 0}};
    while (poll(watched, 2, -1) > 0 && watched[1].revents == 0) {
        struct seccomp_notif call = {0};
        if (seccomp_notify_receive(listener, &call) != 0)
            continue; /* the caller was killed meanwhile */
        if (unlink(note) != 0 && errno != ENOENT)
            _exit(EXIT_TROUBLE);
        struct seccomp_notif_resp answer = {.id = call.id, .error = -errnum};
        (void)seccomp_notify_respond(listener, &answer);
    }
    _exit(0);
}

/* COMMAND keeps this pid, and gains no child and no member of its process group. */
static void start_answering(int listener, int command, int errnum, const char *note)
{
    const pid_t child = listener < 0 || command < 0 ? -1 : fork();
    if (child == 0) {
        const pid_t grandchild = setsid() < 0 ? -1 : fork();
        if (grandchild == 0)
            answer_calls(listener, command, errnum, note);
        _exit(grandchild < 0 ? EXIT_TROUBLE : 0);
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child || status != 0)
        errx(EXIT_TROUBLE, "cannot listen for the calls");
}

int main(int argc, char **argv)
{
    const bool if_made = argc > 1 && strcmp(argv[1], "--if-made") == 0;
    if (if_made) {
        argc--;
        argv++;
    }
    if (argc < 4)
        errx(EXIT_TROUBLE, "usage: refuse [--if-made] ERRNO CALL[,CALL]... COMMAND [ARG]...");

    const int errnum = errno_named(argv[1]);
    if (if_made) {
        load_filter(SCMP_ACT_ERRNO((uint32_t)errnum), argv[2]);
    } else {
        char *note = leave_note(argv[2]);
        /* Before the filter, which may cover this very call. */
        const int command = (int)syscall(SYS_pidfd_open, getpid(), 0);
        start_answering(seccomp_notify_fd(load_filter(SCMP_ACT_NOTIFY, argv[2])), command, errnum,
                        note);
        free(note);
    }
    execvp(argv[3], &argv[3]);
    err(EXIT_TROUBLE, "%s", argv[3]);
}
