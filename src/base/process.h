/*
 * Other processes, as far as /proc shows them. Without /proc there are none.
 *
 * A parameter `proc` is a process's directory there. Unlike a pid, it never comes to mean another.
 */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <sys/types.h>

struct process {
    pid_t parent;
    char name[64];
    char state;  /* R, S, D, Z and so on, as ps(1) shows it */
    bool forked; /* and has not run a program of its own since */
    bool of_kernel;
    bool catches_sigint;
    bool exiting; /* or has exited */
    int status;   /* then as from wait(2), but 0 may also mean that it is hidden */
};

struct pid_list {
    pid_t *pids;
    size_t count;
};

/* /proc may be missing, or belong to another pid namespace, whose numbers mean other processes. */
bool proc_is_ours(void);
MUST_USE int process_open(pid_t pid);
bool process_read(int proc, struct process *process);
bool process_describe(pid_t pid, struct process *process);
/* The last name in the path of the program that it runs, or NULL if that cannot be seen. */
MUST_USE char *process_program(int proc);
/* "pid 7 (cron)", or "another process" if it cannot be seen. */
MUST_USE char *process_label(pid_t pid);
/* Whether one of the first arguments of its command line ends in `name`. */
bool process_was_given(pid_t pid, const char *name);
bool program_is_shell(const char *program);
/* Whether it is running or in the midst of I/O, as opposed to waiting for something. */
bool process_is_busy(const struct process *process);
bool process_is_ancestor(pid_t pid);

/* Leaves out the kernel's threads, and the helpers that it runs. */
struct pid_list process_list_all(void);
/* Oldest first. */
struct pid_list process_list_children(pid_t parent);
/* Adds the children of those in the list, and theirs in turn. */
void process_add_descendants(struct pid_list *list);

/* Records that `title` has failed with the `status` of wait(2), and returns false. */
bool process_fail(struct error *error, enum error_code code, const char *title, int status);

void pid_list_add(struct pid_list *list, pid_t pid);
bool pid_list_has(const struct pid_list *list, pid_t pid);
void pid_list_release(struct pid_list *list);
