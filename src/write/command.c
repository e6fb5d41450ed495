#include "write/command.h"

#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum {
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_SIGNAL_BASE = 128,
    STOP_POLL_MILLISECONDS = 5,
};
static const double grace_seconds = 1.0;

static int hand_over(int fd, int number)
{
    return fd == number ? fcntl(fd, F_SETFD, 0) : RETRY(dup2(fd, number));
}

/* In the child. Only a failure comes back, as an errno down `report`. */
static _Noreturn void become(char *const arguments[], int input, int output, int report,
                             pid_t parent)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
        hand_over(input, STDIN_FILENO) >= 0 && hand_over(output, STDOUT_FILENO) >= 0 &&
        hand_over(STDERR_FILENO, STDERR_FILENO) >= 0)
        (void)execvp(arguments[0], arguments);
    const int errnum = errno;
    (void)!write(report, &errnum, sizeof errnum);
    _exit(STATUS_CANNOT_RUN);
}

static int spawn(struct command *command, char *const arguments[], int input, int output)
{
    /* Orphans of the command become ours, which is how command_release() finds them. */
    (void)prctl(PR_SET_CHILD_SUBREAPER, 1);
    siginfo_t child;
    if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0)
        process_list_children(&command->older);

    int empty[2] = {-1, -1};
    if (input < 0 && RETRY(pipe2(empty, O_CLOEXEC)) < 0)
        return -1;
    AUTO_CLOSE int nothing = empty[0];
    fd_release(&empty[1]);

    int ends[2];
    if (RETRY(pipe2(ends, O_CLOEXEC)) < 0)
        return -1;
    AUTO_CLOSE int report = ends[0];
    const pid_t self = getpid();
    const pid_t pid = RETRY(fork());
    if (pid == 0)
        become(arguments, input < 0 ? nothing : input, output, ends[1], self);
    fd_release(&ends[1]);
    if (pid < 0)
        return -1;
    command->pid = pid;

    int errnum = 0;
    const ssize_t count = RETRY(read(report, &errnum, sizeof errnum));
    if (count > 0)
        errno = errnum;
    return count == 0 ? 0 : -1;
}

bool command_start(struct job *job, struct command *command, struct command_role role,
                   char *const arguments[], int input, int output)
{
    command->stoppable = !job->result->committed;
    if (spawn(command, arguments, input, output) == 0)
        return true;
    job->result->exit_status = errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    return fail_errno(job->error, role.code, "cannot run %s", role.title);
}

bool command_finish(struct job *job, struct command *command, struct command_role role)
{
    int status = 0;
    if (RETRY_WHILE(waitpid(command->pid, &status, 0),
                    !command->stoppable || signals_pending() == 0) < 0)
        return fail_errno(job->error, role.code, "cannot wait for %s", role.title);
    command->pid = 0;

    if (WIFSIGNALED(status)) {
        job->result->exit_status = STATUS_SIGNAL_BASE + WTERMSIG(status);
        return fail(job->error, role.code, 0, "%s failed: it died of signal %d (%s)", role.title,
                    WTERMSIG(status), strsignal(WTERMSIG(status)));
    }
    job->result->exit_status = WEXITSTATUS(status);
    return status == 0 || fail(job->error, role.code, 0, "%s failed: it exited with status %d",
                               role.title, WEXITSTATUS(status));
}

/* Signals those of the command's processes that are our children now. Returns whether any are. */
static bool signal_children(struct command *command, struct pid_list *asked, bool kill_them)
{
    AUTO(pid_list_release) struct pid_list children = {0};
    if (command->pid != 0)
        pid_list_add(&children, command->pid);
    process_list_children(&children);

    bool any = false;
    for (size_t i = 0; i < children.count; i++) {
        const pid_t pid = children.pids[i];
        /* /proc may belong to another pid namespace; only waitpid() proves a child. */
        const pid_t ended = pid_list_has(&command->older, pid) ? -1 : waitpid(pid, NULL, WNOHANG);
        if (ended != 0 && pid == command->pid)
            command->pid = 0;
        const int polite = pid_list_add(asked, pid) ? SIGTERM : 0; /* each is asked only once */
        /* One that has just ended may have left orphans. One that we may not signal, stays. */
        if (ended > 0 || (ended == 0 && kill(pid, kill_them ? SIGKILL : polite) == 0))
            any = true;
    }
    return any;
}

/* A process group would be simpler, but would cut the command off from the terminal. */
void command_release(struct command *command)
{
    if (command->pid != 0 || (command->stoppable && signals_pending() != 0)) {
        AUTO(pid_list_release) struct pid_list asked = {0};
        const double deadline = seconds_now() + grace_seconds;
        while (signal_children(command, &asked, seconds_now() > deadline))
            nap_milliseconds(STOP_POLL_MILLISECONDS);
    }
    pid_list_release(&command->older);
}

bool command_run_script(struct job *job, struct command_role role, const char *script,
                        const char *path, int input)
{
    char shell[] = "/bin/sh";
    char option[] = "-c";
    char name[] = "sh";
    AUTO_FREE char *text = copy_string(script);
    AUTO_FREE char *operand = text_format("%s%s", path[0] == '-' ? "./" : "", path);
    char *const arguments[] = {shell, option, text, name, operand, NULL};

    job_note(job, "running %s", role.title);
    AUTO(command_release) struct command command = {0};
    return command_start(job, &command, role, arguments, input, STDERR_FILENO) &&
           command_finish(job, &command, role);
}
