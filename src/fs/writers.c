#include "fs/writers.h"

#include "base/fd.h"
#include "base/process.h"
#include "base/signals.h"
#include "fs/open_files.h"

#include <fcntl.h>
#include <string.h>

enum {
    SEARCHES = 8,
    SEARCH_PAUSE_MILLISECONDS = 5
};

/* The kernel refuses a read lease exactly while somebody has the file open for writing. */
static bool has_writer(int fd)
{
    if (RETRY(fcntl(fd, F_SETLEASE, F_RDLCK)) < 0)
        return errno == EAGAIN;
    (void)RETRY(fcntl(fd, F_SETLEASE, F_UNLCK)); /* or else closing the file ends the lease */
    return false;
}

static bool is_another_run(int proc)
{
    AUTO_CLOSE int self = process_open(getpid());
    AUTO_FREE char *ours = process_program(self);
    AUTO_FREE char *theirs = process_program(proc);
    return ours != NULL && theirs != NULL && strcmp(ours, theirs) == 0;
}

/* An ancestor's descriptor is handed down to the other commands of a script, as it is to us. */
static bool is_handed_down(int number, const struct node *file)
{
    struct node ours;
    return fd_inherited(number) && node_of(number, &ours) == 0 && node_same(&ours, file);
}

/* Returns whether the process writes the file at all, and raises `worst` if that counts. */
static bool search_process(pid_t pid, const struct node *file, struct writer *worst)
{
    AUTO_CLOSE int proc = process_open(pid);
    AUTO(open_files_release) struct open_files files = open_files_search(proc, file);
    bool found = false;
    while (open_files_next(&files)) {
        if (!flags_allow_writing(files.flags))
            continue;
        found = true;
        const enum writing how = files.flags & O_APPEND ? WRITING_APPENDS : WRITING_ANYWHERE;
        if (how > worst->how && !is_another_run(proc) &&
            (how == WRITING_APPENDS ||
             !(process_is_ancestor(pid) || is_handed_down(files.number, file))))
            *worst = (struct writer){how, pid};
    }
    return found;
}

/* A writer such as `echo >>log` is gone before it can be found, so the kernel is asked again. */
struct writer writer_of(int fd, const struct node *file)
{
    struct writer worst = {WRITING_NONE, 0};
    for (unsigned searches = 0; has_writer(fd); searches++) {
        if (searches == SEARCHES)
            return (struct writer){WRITING_ANYWHERE, 0};
        AUTO(pid_list_release) struct pid_list all = process_list_all();
        bool found = false;
        for (size_t i = 0; i < all.count; i++)
            found |= search_process(all.pids[i], file, &worst);
        if (found)
            break;
        nap_milliseconds((long)searches * SEARCH_PAUSE_MILLISECONDS);
    }
    return worst;
}
