/*
 * The entries of a directory, without "." and "..". Unlike a DIR, the iterator can close its
 * descriptor and later resume where it was. If the directory changes meanwhile, it may repeat
 * entries, but misses none that stayed.
 */
#pragma once

#include "base/memory.h"

#include <dirent.h>
#include <stdbool.h>
#include <sys/types.h>

struct dir {
    int fd;              /* -1 while suspended */
    char *buffer;        /* the result of the last getdents64(2) */
    size_t size, offset; /* of that result, and of its next entry */
    off_t position;      /* the file system's cookie for what follows the last entry returned */
    char *next_name;     /* of that next entry when it was suspended, or NULL if there was none */
};

/* Takes over the descriptor of a directory. NULL for -1, keeping errno. */
MUST_USE struct dir *dir_from_fd(int fd);
MUST_USE struct dir *dir_open(int directory, const char *name);
/* Accepts NULL, and keeps errno. */
void dir_release(struct dir **dir);

/* The next name. NULL after an error, which sets errno; at the end and for NULL, errno is kept. */
const char *dir_next_name(struct dir *dir);
/* Likewise the next that is a number, as under /proc; or -1. */
int dir_next_number(struct dir *dir);

/* Reads a batch if the buffer is used up. Returns 1 if it holds an entry, and 0 at the end. */
MUST_USE int dir_fill(struct dir *dir);
/* The next entry of the batch, or NULL. It never reads, so a copy of `dir` can look ahead. */
const struct dirent64 *dir_next_buffered(struct dir *dir);

/* Frees the descriptor and the buffer, so that the directory reads as ended. Harmless twice. */
void dir_suspend(struct dir *dir);
/* Takes over `fd`, the result of opening the same directory again. */
MUST_USE int dir_resume(struct dir *dir, int fd);

bool name_is_dots(const char *name);
