#include "base/process.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/parse.h"
#include "base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* The fields of /proc/PID/stat, numbered as in proc(5), and three of its flags. */
enum {
    FIELD_STATE = 3,
    FIELD_PARENT = 4,
    FIELD_FLAGS = 9,
    FIELD_CAUGHT_SIGNALS = 34,
    FIELD_EXIT_CODE = 52,
    FLAG_EXITING = 0x4,
    FLAG_FORKED_NO_EXEC = 0x40,
    FLAG_KERNEL_THREAD = 0x200000,
};

enum {
    STATUS_SIGNAL_BASE = 128
};

bool proc_is_ours(void)
{
    char text[sizeof "2147483647"] = "";
    long long pid = 0;
    return readlink("/proc/self", text, sizeof text - 1) > 0 && parse_number(text, INT_MAX, &pid) &&
           pid == getpid();
}

int process_open(pid_t pid)
{
    char path[sizeof "/proc/-2147483647"];
    (void)snprintf(path, sizeof path, "/proc/%d", pid);
    return fd_open(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
}

/* "PID (NAME) STATE PARENT ...", where NAME may itself hold spaces and parentheses. */
bool process_read(int proc, struct process *process)
{
    char line[1280];
    if (read_small_file_at(proc, "stat", line, sizeof line) < 0)
        return false;
    const char *open = strchr(line, '(');
    char *close = strrchr(line, ')');
    if (open == NULL || close == NULL)
        return false;

    const char *fields[FIELD_EXIT_CODE + 1];
    char *rest = NULL;
    for (size_t i = FIELD_STATE; i < COUNT_OF(fields); i++) {
        const char *field = strtok_r(i == FIELD_STATE ? close + 1 : NULL, " ", &rest);
        fields[i] = field != NULL ? field : "";
    }
    const unsigned long flags = strtoul(fields[FIELD_FLAGS], NULL, 10);
    *process = (struct process){
        .parent = (pid_t)strtol(fields[FIELD_PARENT], NULL, 10),
        .state = fields[FIELD_STATE][0],
        .forked = flags & FLAG_FORKED_NO_EXEC,
        .of_kernel = flags & FLAG_KERNEL_THREAD,
        .catches_sigint = strtoul(fields[FIELD_CAUGHT_SIGNALS], NULL, 10) & 1U << (SIGINT - 1),
        .exiting = flags & FLAG_EXITING,
        .status = flags & FLAG_EXITING ? (int)strtol(fields[FIELD_EXIT_CODE], NULL, 10) : 0,
    };
    (void)snprintf(process->name, sizeof process->name, "%.*s", (int)(close - open - 1), open + 1);
    return true;
}

bool process_describe(pid_t pid, struct process *process)
{
    AUTO_CLOSE int proc = process_open(pid);
    return proc >= 0 && process_read(proc, process);
}

/* The kernel adds " (deleted)" once the program has been upgraded. */
char *process_program(int proc)
{
    char path[PATH_MAX] = "";
    const char *slash =
        readlinkat(proc, "exe", path, sizeof path - 1) > 0 ? strrchr(path, '/') : NULL;
    return slash != NULL ? text_format("%.*s", (int)strcspn(slash + 1, " "), slash + 1) : NULL;
}

char *process_label(pid_t pid)
{
    struct process process;
    return process_describe(pid, &process) ? text_format("pid %d (%s)", pid, process.name)
                                           : copy_string("another process");
}

bool process_was_given(pid_t pid, const char *name)
{
    char words[PATH_MAX] = "";
    AUTO_CLOSE int proc = process_open(pid);
    return read_small_file_at(proc, "cmdline", words, sizeof words) == 0 &&
           memmem(words, sizeof words, name, strlen(name) + 1) != NULL;
}

/* A version may follow the name, as in ksh93 or zsh-5.9. */
bool program_is_shell(const char *program)
{
    static const char *const shells[] = {"ash", "bash", "busybox", "dash", "fish",
                                         "ksh", "mksh", "sh",      "yash", "zsh"};
    const size_t length = program != NULL ? strcspn(program, "-.0123456789") : 0;
    for (size_t i = 0; i < COUNT_OF(shells); i++)
        if (strlen(shells[i]) == length && strncmp(program, shells[i], length) == 0)
            return true;
    return false;
}

bool process_is_busy(const struct process *process)
{
    return process->state == 'R' || process->state == 'D';
}

bool process_is_ancestor(pid_t pid)
{
    struct process process = {.parent = getppid()};
    while (process.parent != pid)
        if (!process_describe(process.parent, &process))
            return false;
    return true;
}

static struct pid_list list_numbers(int directory, const char *name)
{
    struct pid_list list = {0};
    AUTO(dir_release) struct dir *listing = dir_open(directory, name);
    for (int number; (number = dir_next_number(listing)) >= 0;)
        pid_list_add(&list, number);
    return list;
}

/* Fails if the kernel was built without these lists. */
static bool add_children_of_thread(int proc, pid_t thread, struct pid_list *children)
{
    AUTO_FREE char *name = text_format("task/%d/children", thread);
    FILE *file = stream_open(proc, name);
    if (file == NULL)
        return false;
    AUTO_FREE char *word = NULL;
    for (size_t size = 0; getdelim(&word, &size, ' ', file) > 0;)
        pid_list_add(children, (pid_t)strtol(word, NULL, 10));
    (void)fclose(file);
    return true;
}

/* On an idle machine, most processes are the kernel's own threads. */
struct pid_list process_list_all(void)
{
    enum {
        KTHREADD = 2
    };
    if (!proc_is_ours())
        return (struct pid_list){0};
    AUTO(pid_list_release) struct pid_list of_kernel = {0};
    AUTO_CLOSE int proc = process_open(KTHREADD);
    struct process second;
    if (proc >= 0 && process_read(proc, &second) && second.of_kernel)
        (void)add_children_of_thread(proc, KTHREADD, &of_kernel);

    AUTO(pid_list_release) struct pid_list all = list_numbers(AT_FDCWD, "/proc");
    struct pid_list list = {0};
    for (size_t i = 0; i < all.count; i++)
        if (!pid_list_has(&of_kernel, all.pids[i]))
            pid_list_add(&list, all.pids[i]);
    return list;
}

struct pid_list process_list_children(pid_t parent)
{
    struct pid_list children = {0};
    AUTO_CLOSE int proc = proc_is_ours() ? process_open(parent) : -1;
    if (proc < 0)
        return children;
    AUTO(pid_list_release) struct pid_list threads = list_numbers(proc, "task");
    bool listed = false;
    for (size_t i = 0; i < threads.count; i++)
        listed |= add_children_of_thread(proc, threads.pids[i], &children);

    AUTO(pid_list_release) struct pid_list all = listed ? (struct pid_list){0} : process_list_all();
    struct process process;
    for (size_t i = 0; i < all.count; i++)
        if (process_describe(all.pids[i], &process) && process.parent == parent)
            pid_list_add(&children, all.pids[i]);
    return children;
}

/* A child's pid is usually higher than its parent's, so one pass in order finds nearly all. */
void process_add_descendants(struct pid_list *list)
{
    enum {
        MOST_ROUNDS = 4
    };
    for (size_t round = 0, known = 0; round < MOST_ROUNDS && known < list->count; round++) {
        known = list->count;
        AUTO(pid_list_release) struct pid_list all = process_list_all();
        struct process process;
        for (size_t i = 0; i < all.count; i++)
            if (!pid_list_has(list, all.pids[i]) && process_describe(all.pids[i], &process) &&
                pid_list_has(list, process.parent))
                pid_list_add(list, all.pids[i]);
    }
}

bool process_fail(struct error *error, enum error_code code, const char *title, int status)
{
    if (error->code != ERROR_NONE)
        return false;
    if (WIFSIGNALED(status))
        error_set(error, code, 0, "%s failed: it died of signal %d (%s)", title, WTERMSIG(status),
                  strsignal(WTERMSIG(status)));
    else
        error_set(error, code, 0, "%s failed: it exited with status %d", title,
                  WEXITSTATUS(status));
    error->exit_status =
        WIFSIGNALED(status) ? STATUS_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
    return false;
}

bool pid_list_has(const struct pid_list *list, pid_t pid)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->pids[i] == pid)
            return true;
    return false;
}

void pid_list_add(struct pid_list *list, pid_t pid)
{
    list->pids = grow(list->pids, list->count, sizeof pid);
    list->pids[list->count++] = pid;
}

void pid_list_release(struct pid_list *list)
{
    free(list->pids);
    *list = (struct pid_list){0};
}
