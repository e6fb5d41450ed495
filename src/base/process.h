/* Other processes, as far as /proc shows them. Without /proc there are none. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct process {
    pid_t parent;
    char name[64];
};

struct pid_list {
    pid_t *pids;
    size_t count;
};

bool process_describe(pid_t pid, struct process *process);
bool process_is_ancestor(pid_t pid);
/* Adds our children to the list. */
void process_list_children(struct pid_list *list);
/* Adds the children of those in the list, and theirs in turn. */
void process_add_descendants(struct pid_list *list);
/* A process that has the file open as shells keep the script that they run, or 0. */
pid_t process_running_script(dev_t device, ino_t inode);

/* Returns whether it was new to the list. */
bool pid_list_add(struct pid_list *list, pid_t pid);
bool pid_list_has(const struct pid_list *list, pid_t pid);
void pid_list_release(struct pid_list *list);
