/*
 * Makes every supported C library look like a current glibc, as far as safewrite uses one.
 *
 * The build includes this header before each source file, so other code uses the usual names and
 * needs no #ifdef. cmake/Probes.cmake defines the HAVE_ macros. A stand-in for a system call only
 * makes that call: on a kernel without it the result is ENOSYS, which the caller must handle.
 */
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

_Static_assert(sizeof(off_t) == 8, "files over 2 GiB need a 64-bit off_t");
_Static_assert(sizeof(time_t) == 8, "dates after 2038 need a 64-bit time_t: glibc 2.34, musl 1.2");

#ifndef S_BLKSIZE
#define S_BLKSIZE 512
#endif

#ifndef ST_NOSYMFOLLOW
#define ST_NOSYMFOLLOW 0x2000
#endif

#ifndef ALLPERMS
#define ALLPERMS 07777
#define ACCESSPERMS 0777
#define DEFFILEMODE 0666
#endif

/* musl 1.2.5 has a struct statx without the mount's id, so the kernel's gets another name. */
#if !HAVE_STATX_MNT_ID
#define statx os_statx
#define statx_timestamp os_statx_timestamp
#include <linux/stat.h>

static inline int statx(int directory, const char *name, int flags, unsigned wanted,
                        struct statx *facts)
{
    return (int)syscall(SYS_statx, directory, name, flags, wanted, facts);
}
#endif

#ifndef AT_STATX_FORCE_SYNC
#define AT_STATX_FORCE_SYNC 0x2000
#define AT_STATX_DONT_SYNC 0x4000
#endif

#if !HAVE_RENAMEAT2
/* Spelt as in <linux/fs.h>, which may follow. */
#define RENAME_NOREPLACE (1 << 0)
#define RENAME_EXCHANGE (1 << 1)

static inline int renameat2(int from_directory, const char *from, int to_directory, const char *to,
                            unsigned flags)
{
    return (int)syscall(SYS_renameat2, from_directory, from, to_directory, to, flags);
}
#endif

#if !HAVE_CLOSE_RANGE && defined(SYS_close_range)
#include <linux/close_range.h>

static inline int close_range(unsigned first, unsigned last, int flags)
{
    return (int)syscall(SYS_close_range, first, last, flags);
}
#endif

/* Where off_t has 64 bits, struct dirent is laid out as the kernel's entries are. */
#if !HAVE_GETDENTS64
#undef dirent64
#undef getdents64
#define dirent64 dirent

static inline ssize_t getdents64(int fd, void *entries, size_t size)
{
    return syscall(SYS_getdents64, fd, entries, size);
}
#endif

/* POSIX makes the request an int, which the kernel's constants overflow. */
#if !HAVE_UNSIGNED_IOCTL
#define ioctl(fd, request, ...) ioctl(fd, (int)(request), ##__VA_ARGS__)
#endif

/* These return "ENOENT", "TERM" and the like, or NULL for a number that has no name. */
#if !HAVE_STRERRORNAME_NP
const char *strerrorname_np(int errnum);
#endif
#if !HAVE_SIGABBREV_NP
const char *sigabbrev_np(int number);
#endif
