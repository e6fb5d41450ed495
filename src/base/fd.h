/*
 * Descriptors: owning them, and reading and writing without short counts or EINTR.
 *
 * Throughout the source, a function that returns `int` or `ssize_t` and takes no `struct error`
 * follows the system call convention: negative with errno set on failure.
 */
#pragma once

#include "base/memory.h"

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#define AUTO_CLOSE AUTO(fd_release)

/* Closes a descriptor whose close has nothing to report, and sets it to -1. Keeps errno. */
void fd_release(int *fd);
/* Closes a descriptor that was written to, and sets it to -1. */
MUST_USE int fd_close(int *fd);
/* fopen(3) for reading, relative to a descriptor. */
MUST_USE FILE *stream_open(int directory, const char *name);
/* fdopen(3) for reading that closes the descriptor if it fails. NULL for -1, keeping errno. */
MUST_USE FILE *stream_of(int fd);
/* Moves a descriptor out of a variable. */
int fd_take(int *fd);
/* dup(2) that never leaks the descriptor to a command. */
MUST_USE int fd_duplicate(int fd);

/* openat(2) that never leaks the descriptor to a command or gains a controlling terminal. */
MUST_USE int fd_open(int directory, const char *name, int flags, mode_t mode);
/* The same, following no link. It takes openat2(2), so a caller needs another way after any
 * failure. */
MUST_USE int fd_open_without_links(int directory, const char *path, int flags);
/* The same from `top` down, following no link. Without a name, `path` is `top` itself. */
MUST_USE int fd_open_below(int top, const char *path, int flags);

/* The text of a link, or with "" of the descriptor's own. NULL with errno set. */
MUST_USE char *link_read(int directory, const char *name);
/* Whether these flags of open(2) make a descriptor that can write. */
bool flags_allow_writing(int flags);

/* The descriptor that a path such as /dev/fd/3 means, even where /dev or /proc is absent; or -1. */
int fd_named(const char *path);
/* The name under /proc by which path-only calls reach the object of a descriptor. */
struct fd_path {
    char text[sizeof "/proc/self/fd/2147483647"];
};
struct fd_path fd_path(int fd);

/* Reads until `size` bytes or the end of the file. */
MUST_USE ssize_t fd_read_at(int fd, void *buffer, size_t size, off_t offset);
/* Reads exactly `size` bytes; a file that ends early is EIO. */
MUST_USE int fd_read_exactly(int fd, void *buffer, size_t size, off_t offset);
MUST_USE int fd_write_at(int fd, const void *buffer, size_t size, off_t offset);
/* One read or write that waits even if the descriptor is non-blocking. A stop signal is EINTR. */
MUST_USE ssize_t fd_read_some(int fd, void *buffer, size_t size);
MUST_USE ssize_t fd_write_some(int fd, const void *buffer, size_t size);

/* Reads the start of a small file, such as one under /proc, as a string. */
MUST_USE int read_small_file(const char *path, char *buffer, size_t size);
MUST_USE int read_small_file_at(int directory, const char *name, char *buffer, size_t size);
/* The same for what /proc says about one of our descriptors. */
MUST_USE int fd_read_info(int fd, char *buffer, size_t size);

/*
 * Fills closed standard descriptors, so that no file we open can be mistaken for one. Using the
 * stand-in for stdin or stdout fails with EBADF; messages to the one for stderr vanish.
 */
MUST_USE int fd_fill_standard(void);
/* Whether `fd` was open when we started, as opposed to closed or one of our own. */
bool fd_inherited(int fd);
