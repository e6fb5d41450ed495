/* Where things lie in an undo copy. Only the files that write, check and judge one need this. */
#pragma once

#include "fs/copy.h"
#include "journal/undo_header.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    SECTOR = 512,
    WINDOW = 128 * 1024,
    PIECES_PER_WINDOW = WINDOW / SECTOR + 1,
};

/* What a copy says about one window of its file, little-endian. Version 1 has only `digests`. */
struct window_entry {
    uint64_t unchanged; /* a bit for each block that the write leaves as it is */
    uint64_t digests[PIECES_PER_WINDOW];
};

/*
 * Content is judged in pieces: sectors, cut also where the old content ends and where the new one
 * does. Whatever length an interrupted write or rollback leaves, the file ends with a whole piece.
 */
off_t piece_end(const struct undo_header *header, off_t start);
/* Where the entry, or in version 1 the digests, of the window at `base` are stored. */
off_t entry_offset(const struct undo_header *header, off_t base);
MUST_USE int read_entry(int copy, const struct undo_header *header, off_t base,
                        struct window_entry *entry);
bool is_unchanged(const struct window_entry *entry, size_t offset_in_window);
/* How much of `size` bytes of content falls in the window at `base`. */
size_t window_share(off_t size, off_t base);
off_t undo_total_size(const struct undo_header *header);

static inline uint64_t piece_digest(const struct undo_header *header, const char *bytes, off_t size)
{
    return XXH3_64bits_withSeed(bytes, (size_t)size, header->seed);
}

/* ENODATA if the target is shorter than it was. */
MUST_USE int digest_tail(const struct undo_header *header, int target, uint64_t *result);
/* Adds to the checksum of an overwrite's body: the entry, and then the old blocks that it holds. */
void checksum_window(XXH3_state_t *state, const struct window_entry *entry, const char *old,
                     size_t size);
off_t header_size_for(const char *name);
/* Sets the header's `id`. */
MUST_USE int write_header(int copy, struct undo_header *header, const char *name);
