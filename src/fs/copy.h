/*
 * Moving file content in constant memory, by the cheapest means that works: a reflink, then
 * copy_file_range(2), then read and write. Holes stay holes, but only a local file system is taken
 * at its word about them: a FUSE server calls a hole whatever the kernel has not yet sent to it.
 */
#pragma once

#include "base/memory.h"

#include <nettle/sha2.h>
#include <stdbool.h>
#include <sys/types.h>

/* Small enough to stay in the CPU's cache, large enough that system calls cost little. */
enum {
    COPY_BUFFER_SIZE = 128 * 1024
};

/* How much of a file that will be read again is left in the page cache meanwhile. */
enum {
    CACHED_FOR_REREADING = 512 * 1024 * 1024
};

struct extent {
    off_t start, end;
};

struct copy {
    int from, to;
    off_t from_offset, to_offset;
    off_t length;
    bool overwrites; /* the destination holds data already, and its size is the caller's to set */
    bool write_back; /* it will be synced, so get the disk going early */
    bool unshared;   /* the destination must store the bytes its own way, such as compressed */
    bool stoppable;  /* a stop signal ends the copy with EINTR */
    int (*progress)(void *context, off_t done); /* a failure ends the copy */
    void *context;

    off_t done;       /* out */
    bool read_failed; /* out: the source was at fault */
};

/* Stops early, without error, at the end of the source. Moves the source's file offset. */
MUST_USE int copy_available(struct copy *copy);
/* A source that ends early is EIO. */
MUST_USE int copy_exactly(struct copy copy);
/* Shares the range without copying it, or fails. */
MUST_USE int copy_by_reflink(const struct copy *copy);
/* Allocates what the copy will need, without changing the destination's size or content. */
MUST_USE int copy_reserve(const struct copy *copy);

/* Starts writing a file out, if growing from `before` to `after` bytes has made that worthwhile. */
void start_write_back(int fd, off_t before, off_t after);
/*
 * For a pass over a large file that has moved from `before` to `after`: drops the pages behind it
 * from the cache, from `first` on. The pass then reuses a few pages, and evicts nothing else.
 */
void drop_behind(int fd, off_t first, off_t before, off_t after);
/* Starts writing out the tail that start_write_back() has left of a complete file. */
void start_final_write_back(int fd, off_t size);

struct running_hash {
    struct sha256_ctx state;
    off_t offset; /* of the next byte to read */
};

struct running_hash running_hash_new(void);
/* Feeds a file to `hash` up to `end` or its own end, whichever is first. A stop signal is EINTR. */
MUST_USE int content_hash(int fd, struct running_hash *hash, off_t end);
/* The XXH3 checksum of a file's bytes from `start` up to `size`. */
MUST_USE int content_checksum(int fd, off_t start, off_t size, uint64_t *checksum);
/* Whether two files of this size hold the same bytes. A stop signal is EINTR. */
MUST_USE int content_equal(int a, int b, off_t size);
bool all_zero(const char *bytes, size_t size);
/* How much of a buffer to use when `remaining` bytes are left. */
size_t buffer_share(off_t remaining);
