/*
 * The descriptors of another process, whose directory in /proc is `proc`. One that the caller may
 * not inspect has none. No file system is asked anything, so a dead server cannot hang a search.
 */
#pragma once

#include "base/dir.h"
#include "fs/node.h"

/* Sets only the type, the device and the inode number. */
MUST_USE int open_file_identify(int proc, int number, struct node *node);
/* The flags of open(2), if this descriptor is open on `file`; otherwise -1. */
int open_file_flags(int proc, int number, const struct node *file);

/* A search for the descriptors that are open on one file. */
struct open_files {
    int number, flags; /* of the one that was found last */
    int proc;
    const struct node *file;
    struct dir *listing;
};

MUST_USE struct open_files open_files_search(int proc, const struct node *file);
bool open_files_next(struct open_files *search);
void open_files_release(struct open_files *search);
