#include "fs/writers.h"

#include "base/fd.h"
#include "base/process.h"
#include "base/signals.h"
#include "fs/open_files.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

enum {
    LEASE_PROBES = 128,
    FLAG_READS = 8,
    OWN_DESCRIPTORS = 256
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

/* Whether we inherited this descriptor too, as every command of a script does from its shell. */
static bool is_inherited(int number, const struct node *file)
{
    struct node ours;
    return fd_inherited(number) && node_of(number, &ours) == 0 && node_same(&ours, file);
}

/*
 * A shell that runs `echo >>log` in a loop swaps a descriptor between two files so fast that one
 * reading may give the flags of the other file.
 */
static bool flags_are_stable(const struct open_files *files)
{
    for (unsigned i = 0; i < FLAG_READS; i++)
        if (open_file_flags(files->proc, files->number, files->file) != files->flags)
            return false;
    return true;
}

/* Without /proc, a descriptor of our own or one that we inherited is taken to be the writer. */
static bool search_self(const struct node *file, struct writer *worst)
{
    bool found = false;
    for (int fd = 0; fd < OWN_DESCRIPTORS; fd++) {
        const int flags = RETRY(fcntl(fd, F_GETFL));
        struct node node;
        if (flags < 0 || !flags_allow_writing(flags) || node_of(fd, &node) < 0 ||
            !node_same(&node, file))
            continue;
        found = true;
        if ((flags & O_APPEND) && fd_inherited(fd))
            worst->how = WRITING_APPENDS;
    }
    return found;
}

/* Returns whether the process writes the file at all, and raises `worst` if that counts. */
static bool search_process(pid_t pid, const struct node *file, struct writer *worst)
{
    AUTO_CLOSE int proc = process_open(pid);
    AUTO(open_files_release) struct open_files files = open_files_search(proc, file);
    bool found = false;
    while (open_files_next(&files)) {
        const enum writing how = files.flags & O_APPEND ? WRITING_APPENDS : WRITING_ANYWHERE;
        if (!flags_allow_writing(files.flags) ||
            (how == WRITING_ANYWHERE && !flags_are_stable(&files)))
            continue;
        found = true;
        if (how > worst->how && !is_another_run(proc) &&
            (how == WRITING_APPENDS ||
             !(process_is_ancestor(pid) || is_inherited(files.number, file))))
            *worst = (struct writer){how, pid};
    }
    return found;
}

static bool search_all(const struct node *file, struct writer *worst)
{
    AUTO(pid_list_release) struct pid_list all = process_list_all();
    bool found = all.count == 0 && search_self(file, worst);
    for (size_t i = 0; i < all.count; i++)
        found |= search_process(all.pids[i], file, worst);
    return found;
}

/*
 * A writer such as `echo >>log` closes the file before a search of /proc finds it, so the lease is
 * probed repeatedly. A search costs far more than a probe, so it follows only probes 1, 2, 4, 8...
 */
struct writer writer_of(int fd, const struct node *file)
{
    struct writer worst = {WRITING_NONE, 0};
    for (unsigned probes = 1; has_writer(fd); probes++) {
        if (powerof2(probes) && search_all(file, &worst))
            break;
        if (probes == LEASE_PROBES)
            return (struct writer){WRITING_ANYWHERE, 0};
        nap_milliseconds(1);
    }
    return worst;
}
