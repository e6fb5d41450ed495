#include "fs/open_files.h"

#include "base/fd.h"
#include "base/signals.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

int open_file_identify(int proc, int number, struct node *node)
{
    char name[sizeof "fd/-2147483647"];
    (void)snprintf(name, sizeof name, "fd/%d", number);
    struct statx facts = {0};
    struct stat old;
    if (RETRY(statx(proc, name, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &facts)) == 0)
        *node = (struct node){.mode = facts.stx_mode,
                              .device = makedev(facts.stx_dev_major, facts.stx_dev_minor),
                              .inode = facts.stx_ino};
    else if ((errno == ENOSYS || errno == EPERM) && RETRY(fstatat(proc, name, &old, 0)) == 0)
        *node = (struct node){.mode = old.st_mode, .device = old.st_dev, .inode = old.st_ino};
    else
        return -1;
    return 0;
}

int open_file_flags(int proc, int number, const struct node *file)
{
    struct node node;
    if (open_file_identify(proc, number, &node) < 0 || !node_same(&node, file))
        return -1;
    char name[sizeof "fdinfo/-2147483647"];
    char info[128];
    (void)snprintf(name, sizeof name, "fdinfo/%d", number);
    const char *line =
        read_small_file_at(proc, name, info, sizeof info) < 0 ? NULL : strstr(info, "flags:");
    /* A shell reuses a number at once, and the flags must not be those of the next file. */
    return line != NULL && open_file_identify(proc, number, &node) == 0 && node_same(&node, file)
               ? (int)strtol(line + strlen("flags:"), NULL, 8)
               : -1;
}

struct open_files open_files_search(int proc, const struct node *file)
{
    return (struct open_files){.proc = proc, .file = file, .listing = dir_open(proc, "fd")};
}

bool open_files_next(struct open_files *search)
{
    while ((search->number = dir_next_number(search->listing)) >= 0)
        if ((search->flags = open_file_flags(search->proc, search->number, search->file)) >= 0)
            return true;
    return false;
}

void open_files_release(struct open_files *search)
{
    dir_release(&search->listing);
}
