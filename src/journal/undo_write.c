/* Filling an undo copy. */
#include "base/fd.h"
#include "base/random.h"
#include "base/signals.h"
#include "fs/flusher.h"
#include "journal/undo_layout.h"

#include <endian.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Below this a whole copy costs little, and can undo more: any edit that is made after a crash. */
enum {
    LEAST_PARTIAL_SIZE = 16 * 1024 * 1024
};

/* Returns how many there are. */
static size_t digest_window(const struct undo_header *header, const char *new, off_t base,
                            uint64_t digests[])
{
    size_t count = 0;
    const off_t limit = base + (off_t)window_share(header->new_size, base);
    for (off_t start = base, end; start < limit; start = end) {
        end = piece_end(header, start);
        digests[count++] = htole64(piece_digest(header, new + (start - base), end - start));
    }
    return count;
}

static int write_digests(int copy, const struct undo_header *header, int input)
{
    AUTO_FREE char *buffer = resize(NULL, window_share(header->new_size, 0), 1);
    for (off_t base = 0; base < header->new_size; base += WINDOW) {
        uint64_t digests[PIECES_PER_WINDOW];
        if (fd_read_exactly(input, buffer, window_share(header->new_size, base), base) < 0 ||
            fd_write_at(copy, digests,
                        digest_window(header, buffer, base, digests) * sizeof *digests,
                        entry_offset(header, base)) < 0)
            return -1;
    }
    return 0;
}

/* The content is there already. */
static int finish_whole(int copy, struct undo_header *header, int input, bool write_back)
{
    const bool overwriting = header->kind == UNDO_OVERWRITE;
    AUTO(flusher_release) struct flusher flusher = {.fd = write_back ? copy : -1};
    flusher_offer(&flusher, overwriting ? header->old_size : header->new_size - header->old_size);
    return (overwriting && write_digests(copy, header, input) < 0) ||
                   checksum_body(copy, header, &header->body_checksum) < 0
               ? -1
               : flusher_finish(&flusher);
}

/* Blocks of zeros are left as holes. */
static int save_changed_blocks(int copy, const struct window_entry *entry, const char *old,
                               size_t size, off_t offset)
{
    for (size_t start = 0, end = 0; start < size; start = end + UNDO_BLOCK) {
        for (end = start; end < size && !is_unchanged(entry, end) &&
                          !all_zero(old + end, MIN(size - end, UNDO_BLOCK));)
            end += UNDO_BLOCK;
        if (fd_write_at(copy, old + start, MIN(end, size) - start, offset + (off_t)start) < 0)
            return -1;
    }
    return 0;
}

/* One pass over both versions compares, saves, digests and sums them. */
static int write_partial(int copy, struct undo_header *header, int target, int input,
                         bool write_back)
{
    const off_t content = undo_content_offset(header);
    AUTO_FREE char *old = resize(NULL, 2, WINDOW);
    char *new = old + WINDOW;
    AUTO(flusher_release) struct flusher flusher = {.fd = write_back ? copy : -1};
    XXH3_state_t state = {0};
    (void)XXH3_64bits_reset(&state);
    if (RETRY(ftruncate(copy, undo_total_size(header))) < 0)
        return -1;

    for (off_t base = 0; base < MAX(header->old_size, header->new_size); base += WINDOW) {
        const size_t old_size = window_share(header->old_size, base);
        const size_t new_size = window_share(header->new_size, base);
        errno = EINTR;
        if (signals_pending() != 0 || fd_read_exactly(target, old, old_size, base) < 0 ||
            fd_read_exactly(input, new, new_size, base) < 0)
            return -1;
        struct window_entry entry = {0};
        for (size_t at = 0; at + UNDO_BLOCK <= MIN(old_size, new_size); at += UNDO_BLOCK)
            if (memcmp(old + at, new + at, UNDO_BLOCK) == 0)
                entry.unchanged |= htole64(UINT64_C(1) << (at / UNDO_BLOCK));
        (void)digest_window(header, new, base, entry.digests);
        checksum_window(&state, &entry, old, old_size);
        if (fd_write_at(copy, &entry, sizeof entry, entry_offset(header, base)) < 0 ||
            save_changed_blocks(copy, &entry, old, old_size, content + base) < 0)
            return -1;
        if (write_back) {
            start_write_back(copy, content + base, content + base + WINDOW);
            forget_written(copy, content, content + base, content + base + WINDOW);
        }
        flusher_offer(&flusher, base);
    }
    header->body_checksum = XXH3_64bits_digest(&state);
    return flusher_finish(&flusher);
}

static int write_body(int copy, struct undo_header *header, int target, int input, bool write_back)
{
    const bool may_be_partial = header->partial && header->old_size >= LEAST_PARTIAL_SIZE;
    struct copy content = {.to = copy, .write_back = write_back, .stoppable = true};
    header->partial = false;
    if (header->kind == UNDO_APPEND) {
        content.from = input;
        content.to_offset = UNDO_HEADER_SIZE;
        content.length = header->new_size - header->old_size;
        if (digest_tail(header, target, &header->tail_digest) < 0 || copy_exactly(content) < 0)
            return -1;
        return finish_whole(copy, header, input, write_back);
    }

    content.from = target;
    content.to_offset = undo_content_offset(header);
    content.length = header->old_size;
    if (content.length == 0 && RETRY(ftruncate(copy, content.to_offset)) < 0)
        return -1;
    if (content.length > 0 && copy_by_reflink(&content) < 0) {
        header->partial = may_be_partial;
        if (header->partial)
            return write_partial(copy, header, target, input, write_back);
        if (copy_exactly(content) < 0)
            return -1;
    }
    return finish_whole(copy, header, input, write_back);
}

int undo_write(int copy, struct undo_header *header, int target, int input, bool write_back)
{
    header->seed = random_bits();
    return write_body(copy, header, target, input, write_back) < 0 ? -1
                                                                   : write_header(copy, header);
}
