#include "write/runner.h"

#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
    STOP_POLL_MILLISECONDS = 5,
};
static const double grace_seconds = 1.0;

static int watch_children(struct runner *runner)
{
    if (runner->ends >= 0)
        return 0;
    (void)prctl(PR_SET_CHILD_SUBREAPER, 1); /* without it, orphans merely go out of our sight */
    siginfo_t child;
    if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0)
        runner->older = process_list_children(getpid());

    sigset_t children;
    (void)sigemptyset(&children);
    (void)sigaddset(&children, SIGCHLD);
    AUTO_CLOSE int ends = RETRY(signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK));
    if (ends < 0 || sigprocmask(SIG_BLOCK, &children, &runner->mask) < 0)
        return -1;
    runner->ends = fd_take(&ends);
    return 0;
}

static int hand_over(int fd, int number)
{
    return fd == number ? fcntl(fd, F_SETFD, 0) : RETRY(dup2(fd, number));
}

/* In the child, which shares our memory and so makes only system calls.
 * Only a failure comes back, as an errno down `report`. */
static _Noreturn void become(const struct runner *runner, struct launch launch, int output,
                             int report, pid_t parent)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
        hand_over(launch.input, STDIN_FILENO) >= 0 && hand_over(output, STDOUT_FILENO) >= 0 &&
        hand_over(STDERR_FILENO, STDERR_FILENO) >= 0 &&
        (launch.inherited == 0 || hand_over(launch.inherited, launch.inherited) >= 0) &&
        (runner->files.rlim_max == 0 || setrlimit(RLIMIT_NOFILE, &runner->files) == 0) &&
        sigprocmask(SIG_SETMASK, &runner->mask, NULL) == 0)
        (void)execvp(launch.arguments[0], launch.arguments);
    const int errnum = errno;
    (void)!write(report, &errnum, sizeof errnum);
    _exit(STATUS_CANNOT_RUN);
}

/* Not fork(): to copy our memory for each command of a set would cost much of the run.
 * A frame of its own keeps the child from clobbering the caller's variables. */
static __attribute__((noinline)) pid_t start_child(const struct runner *runner,
                                                   struct launch launch, int output, int report)
{
    const pid_t self = getpid();
    /* NOLINTNEXTLINE(bugprone-unsafe-functions,clang-analyzer-security.insecureAPI.vfork) */
    const pid_t pid = vfork();
    if (pid == 0)
        become(runner, launch, output, report, self); /* NOLINT(clang-analyzer-unix.Vfork) */
    return pid;
}

static int open_pipe(int *reader, int *writer)
{
    int ends[2];
    if (RETRY(pipe2(ends, O_CLOEXEC)) < 0)
        return -1;
    *reader = ends[0];
    *writer = ends[1];
    return 0;
}

static int spawn(struct runner *runner, struct command *command, struct launch launch)
{
    AUTO_CLOSE int nothing = -1;
    AUTO_CLOSE int unused = -1;
    AUTO_CLOSE int output = -1;
    AUTO_CLOSE int report = -1;
    AUTO_CLOSE int reporter = -1;
    if (watch_children(runner) < 0 || (launch.input < 0 && open_pipe(&nothing, &unused) < 0) ||
        (command->take_output != NULL && open_pipe(&command->output, &output) < 0) ||
        open_pipe(&report, &reporter) < 0 ||
        (launch.target != NULL ? setenv("SAFEWRITE_TARGET", launch.target, true)
                               : unsetenv("SAFEWRITE_TARGET")) < 0)
        return -1;
    fd_release(&unused);
    if (launch.input < 0)
        launch.input = nothing;

    const pid_t pid = start_child(runner, launch, output >= 0 ? output : STDERR_FILENO, reporter);
    fd_release(&reporter);
    if (pid < 0)
        return -1;
    command->pid = pid;

    int errnum = 0;
    const ssize_t count = RETRY(read(report, &errnum, sizeof errnum));
    if (count > 0)
        errno = errnum;
    return count == 0 ? 0 : -1;
}

static int reap(struct runner *runner)
{
    int status = 0;
    for (pid_t pid; (pid = RETRY(waitpid(-1, &status, WNOHANG))) != 0;) {
        if (pid < 0)
            return errno == ECHILD ? 0 : -1;
        for (size_t i = 0; i < runner->count; i++) {
            if (runner->commands[i].pid == pid) {
                runner->commands[i].pid = 0;
                runner->commands[i].status = status;
            }
        }
    }
    return 0;
}

/* Returns whether any of them is there to get it. One that we may not signal does not count. */
static bool signal_each(const struct pid_list *processes, int number)
{
    bool any = false;
    for (size_t i = 0; i < processes->count; i++)
        any |= kill(processes->pids[i], number) == 0;
    return any;
}

/* A process group would be simpler, but would cut the commands off from the terminal. */
static void end_processes(struct runner *runner, struct pid_list *processes)
{
    if (processes->count == 0)
        return;
    process_add_descendants(processes);
    const double deadline = seconds_now() + grace_seconds;
    bool any = signal_each(processes, signals_pending() != 0 ? signals_pending() : SIGTERM);
    while (any && seconds_now() < deadline + grace_seconds) {
        nap_milliseconds(STOP_POLL_MILLISECONDS);
        const bool late = seconds_now() > deadline;
        if (late)
            process_add_descendants(processes);
        any = reap(runner) == 0 && signal_each(processes, late ? SIGKILL : 0);
    }
}

static bool judge_status(const struct command *command)
{
    const int status = command->status;
    return (WIFEXITED(status) && WEXITSTATUS(status) <= command->highest_success) ||
           process_fail(command->error, command->code, command->title, status);
}

static bool retire(struct runner *runner, struct command *slot)
{
    AUTO(pid_list_release) struct pid_list processes = {0};
    if (slot->pid != 0)
        pid_list_add(&processes, slot->pid);
    end_processes(runner, &processes);

    struct command command = *slot;
    *slot = runner->commands[--runner->count];
    const bool succeeded = !command.broken && judge_status(&command);
    fd_release(&command.output);
    return command.finish != NULL ? command.finish(&command, succeeded) : succeeded;
}

bool runner_start(struct runner *runner, struct command command, struct launch launch)
{
    command.output = -1;
    runner->commands = resize(runner->commands, runner->count + 1, sizeof command);
    struct command *slot = &runner->commands[runner->count++];
    *slot = command;
    if (spawn(runner, slot, launch) == 0)
        return true;
    const int status = errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    error_set_errno(command.error, command.code, "cannot run %s", command.title);
    command.error->exit_status = status;
    slot->broken = true;
    (void)retire(runner, slot);
    return false;
}

bool runner_start_script(struct runner *runner, struct command command, struct launch launch,
                         const char *script, const char *const operands[], size_t count)
{
    const char *const fixed[] = {"/bin/sh", "-c", script, "sh"};
    const size_t total = COUNT_OF(fixed) + count;
    AUTO_FREE char **arguments = resize(NULL, total + 1, sizeof *arguments);
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        arguments[i] = copy_string(fixed[i]);
    /* A path must never be taken for an option, or for a command to look for on PATH. */
    for (size_t i = 0; i < count; i++) {
        const char *path = operands[i];
        const bool bare = strchr(path, '/') == NULL || path[0] == '-' || path[0] == '+';
        arguments[COUNT_OF(fixed) + i] = text_format("%s%s", bare ? "./" : "", path);
    }
    arguments[total] = NULL;

    launch.arguments = arguments;
    const bool started = runner_start(runner, command, launch);
    for (size_t i = 0; i < total; i++)
        free(arguments[i]);
    return started;
}

/* The output of one that has failed is worth nothing, whoever may still hold the pipe. */
static bool is_over(const struct command *command)
{
    return command->broken ||
           (command->pid == 0 && (command->output < 0 || !judge_status(command)));
}

static void pass_signal_on(struct runner *runner, const struct command *command)
{
    if (runner->signals_passed == signals_count())
        return;
    runner->signals_passed = signals_count();
    AUTO(pid_list_release) struct pid_list processes = {0};
    pid_list_add(&processes, command->pid);
    process_add_descendants(&processes);
    for (size_t i = 0; i < processes.count; i++)
        if (!signals_from_terminal() || getpgid(processes.pids[i]) != getpgrp())
            (void)kill(processes.pids[i], signals_pending()); /* it may have ended */
}

/* Waits for one round of news, and takes it in. A signal is no failure. */
static int attend(struct runner *runner)
{
    AUTO_FREE struct pollfd *watched = resize(NULL, runner->count + 1, sizeof *watched);
    for (size_t i = 0; i < runner->count; i++)
        watched[i] = (struct pollfd){.fd = runner->commands[i].output, .events = POLLIN};
    watched[runner->count] = (struct pollfd){.fd = runner->ends, .events = POLLIN};
    const bool patient = runner->commands[0].heeds_signals;
    if (RETRY_WHILE(poll(watched, runner->count + 1, -1),
                    patient ? runner->signals_passed == signals_count() : signals_pending() == 0) <
        0)
        return errno == EINTR && signals_pending() != 0 ? 0 : -1;

    for (size_t i = 0; i < runner->count; i++) {
        struct command *command = &runner->commands[i];
        bool ended = false;
        if (watched[i].revents != 0)
            command->broken = !command->take_output(command, &ended);
        if (ended)
            fd_release(&command->output);
    }
    struct signalfd_siginfo news;
    if (watched[runner->count].revents == 0)
        return 0;
    return RETRY(read(runner->ends, &news, sizeof news)) < 0 && errno != EAGAIN ? -1 : reap(runner);
}

bool runner_await(struct runner *runner, void **owner)
{
    for (;;) {
        struct command *first = &runner->commands[0];
        if (signals_pending() != 0 && !first->heeds_signals) {
            *owner = first->owner;
            error_set(first->error, ERROR_INTERRUPTED, 0, "%s was stopped", first->title);
            runner_stop(runner);
            return false;
        }
        for (size_t i = 0; i < runner->count; i++) {
            if (is_over(&runner->commands[i])) {
                *owner = runner->commands[i].owner;
                return retire(runner, &runner->commands[i]);
            }
        }
        if (first->heeds_signals)
            pass_signal_on(runner, first);
        if (attend(runner) < 0) {
            error_set_errno(first->error, first->code, "cannot wait for %s", first->title);
            first->broken = true;
        }
    }
}

void runner_stop(struct runner *runner)
{
    if (runner->count == 0)
        return;
    AUTO(pid_list_release) struct pid_list children = process_list_children(getpid());
    AUTO(pid_list_release) struct pid_list processes = {0};
    for (size_t i = 0; i < children.count; i++)
        if (!pid_list_has(&runner->older, children.pids[i]))
            pid_list_add(&processes, children.pids[i]);
    for (size_t i = 0; i < runner->count; i++)
        if (runner->commands[i].pid != 0)
            pid_list_add(&processes, runner->commands[i].pid);
    end_processes(runner, &processes);

    while (runner->count > 0) {
        runner->commands[0].pid = 0;
        runner->commands[0].broken = true;
        (void)retire(runner, &runner->commands[0]);
    }
}

void runner_release(struct runner *runner)
{
    runner_stop(runner);
    if (runner->ends >= 0)
        (void)sigprocmask(SIG_SETMASK, &runner->mask, NULL);
    fd_release(&runner->ends);
    pid_list_release(&runner->older);
    free(TAKE(runner->commands));
}
