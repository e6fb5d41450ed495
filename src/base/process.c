#include "base/process.h"

#include "base/fd.h"
#include "base/parse.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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

void process_list_children(struct pid_list *list)
{
    DIR *proc = opendir("/proc");
    if (proc == NULL)
        return;
    const pid_t self = getpid();
    for (const struct dirent *entry; (entry = readdir(proc)) != NULL;) {
        long long pid = 0;
        struct process process;
        if (parse_number(entry->d_name, INT_MAX, &pid) && process_describe((pid_t)pid, &process) &&
            process.parent == self)
            pid_list_add(list, (pid_t)pid);
    }
    (void)closedir(proc);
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
