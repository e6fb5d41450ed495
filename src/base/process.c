#include "base/process.h"

#include "base/fd.h"
#include "base/parse.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool process_describe(pid_t pid, struct process *process)
{
    char path[sizeof "/proc/-2147483647/stat"];
    char line[256];
    (void)snprintf(path, sizeof path, "/proc/%d/stat", pid);
    if (read_small_file(path, line, sizeof line) < 0)
        return false;

    /* "PID (NAME) STATE PARENT ...", where NAME may itself hold parentheses. */
    const char *open = strchr(line, '(');
    const char *close = strrchr(line, ')');
    if (open == NULL || close == NULL || strlen(close) < sizeof ") S ")
        return false;
    (void)snprintf(process->name, sizeof process->name, "%.*s", (int)(close - open - 1), open + 1);
    process->parent = (pid_t)strtol(close + strlen(") S "), NULL, 10);
    return true;
}

bool process_is_ancestor(pid_t pid)
{
    struct process process = {.parent = getppid()};
    while (process.parent != pid)
        if (!process_describe(process.parent, &process))
            return false;
    return true;
}

/* Returns 0 at the end. */
static pid_t next_process(DIR *proc)
{
    long long pid = 0;
    for (const struct dirent *entry; proc != NULL && (entry = readdir(proc)) != NULL;)
        if (parse_number(entry->d_name, INT_MAX, &pid))
            return (pid_t)pid;
    return 0;
}

/* /proc may belong to another pid namespace, whose numbers mean other processes here. */
static bool proc_is_ours(void)
{
    char text[sizeof "2147483647"] = "";
    long long pid = 0;
    return readlink("/proc/self", text, sizeof text - 1) > 0 && parse_number(text, INT_MAX, &pid) &&
           pid == getpid();
}

/* Returns whether any was new to `children`, which may be the same list as `parents`. */
static bool add_children(const struct pid_list *parents, struct pid_list *children)
{
    AUTO(dir_release) DIR *proc = proc_is_ours() ? opendir("/proc") : NULL;
    bool grew = false;
    struct process process;
    for (pid_t pid; (pid = next_process(proc)) != 0;)
        if (process_describe(pid, &process) && pid_list_has(parents, process.parent))
            grew |= pid_list_add(children, pid);
    return grew;
}

void process_list_children(struct pid_list *list)
{
    pid_t self = getpid();
    (void)add_children(&(struct pid_list){&self, 1}, list);
}

/* A child's number is most often the higher, so one round finds nearly all. */
void process_add_descendants(struct pid_list *list)
{
    enum {
        MOST_ROUNDS = 4
    };
    for (unsigned round = 0; round < MOST_ROUNDS && add_children(list, list); round++)
        continue;
}

pid_t process_running_script(dev_t device, ino_t inode)
{
    static const int script_descriptors[] = {255, 10, 11}; /* bash; dash, BusyBox, ksh; zsh */
    AUTO(dir_release) DIR *proc = opendir("/proc");
    for (pid_t pid; (pid = next_process(proc)) != 0;) {
        for (size_t i = 0; pid != getpid() && i < COUNT_OF(script_descriptors); i++) {
            char path[sizeof "-2147483647/fd/-2147483647"];
            (void)snprintf(path, sizeof path, "%d/fd/%d", pid, script_descriptors[i]);
            struct stat file;
            if (fstatat(dirfd(proc), path, &file, 0) == 0 && file.st_dev == device &&
                file.st_ino == inode)
                return pid;
        }
    }
    return 0;
}

bool pid_list_has(const struct pid_list *list, pid_t pid)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->pids[i] == pid)
            return true;
    return false;
}

bool pid_list_add(struct pid_list *list, pid_t pid)
{
    if (pid_list_has(list, pid))
        return false;
    list->pids = resize(list->pids, list->count + 1, sizeof pid);
    list->pids[list->count++] = pid;
    return true;
}

void pid_list_release(struct pid_list *list)
{
    free(list->pids);
    *list = (struct pid_list){0};
}
