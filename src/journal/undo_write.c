/* Filling an undo copy. */
#include "base/fd.h"
#include "base/random.h"
#include "base/signals.h"
#include "fs/flusher.h"
#include "fs/sync.h"
#include "journal/undo_format.h"
#include "journal/undo_layout.h"

#include <endian.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Below this a whole copy costs little, and can undo more: any edit that is made after a crash. */
enum {
    LEAST_PARTIAL_SIZE = 16 * 1024 * 1024
};

static void digest_window(const struct undo_header *header, const char *new, off_t base,
                          uint64_t digests[])
{
    const off_t limit = base + (off_t)window_share(header->new_size, base);
    for (off_t start = base, end; start < limit; start = end) {
        end = piece_end(header, start);
        *digests++ = htole64(piece_digest(header, new + (start - base), end - start));
    }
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

/* It may end in a hole. A large one gets its length early, so that no write has to extend it. */
static int give_full_length(int copy, const struct undo_header *header)
{
    struct node node;
    return node_of(copy, &node) < 0              ? -1
           : node.size < undo_total_size(header) ? RETRY(ftruncate(copy, undo_total_size(header)))
                                                 : 0;
}

/* One pass over both versions compares, saves, digests and sums them. */
static int write_overwrite(int copy, struct undo_header *header, int target, int input,
                           bool write_back)
{
    const off_t content = undo_content_offset(header);
    const struct copy whole = {target, copy, .to_offset = content, .length = header->old_size};
    const bool shared = whole.length > 0 && copy_by_reflink(&whole) == 0;
    header->partial &= !shared && header->old_size >= LEAST_PARTIAL_SIZE;
    if (header->partial && give_full_length(copy, header) < 0)
        return -1;

    /* Only a sync tells that the pages which are dropped can be read back. */
    const bool drops_input = write_back && header->new_size > CACHED_FOR_REREADING;
    if (drops_input && sync_data(input) < 0) {
        errno = EIO; /* it is reported only once, so the caller must not try another place */
        return -1;
    }

    AUTO_FREE char *old = resize(NULL, 2, WINDOW);
    char *new = old + WINDOW;
    AUTO(flusher_release) struct flusher flusher = {.fd = write_back ? copy : -1};
    XXH3_state_t body_sum = {0};
    (void)XXH3_64bits_reset(&body_sum);
    XXH3_state_t old_sum = body_sum;
    XXH3_state_t new_sum = body_sum;
    for (off_t base = 0; base < MAX(header->old_size, header->new_size); base += WINDOW) {
        const size_t old_size = window_share(header->old_size, base);
        const size_t new_size = window_share(header->new_size, base);
        errno = EINTR;
        if (signals_pending() != 0 ||
            fd_read_exactly(shared ? copy : target, old, old_size, shared ? content + base : base) <
                0 ||
            fd_read_exactly(input, new, new_size, base) < 0)
            return -1;
        struct window_entry entry = {0};
        for (size_t at = 0; header->partial && at + UNDO_BLOCK <= MIN(old_size, new_size);
             at += UNDO_BLOCK)
            if (memcmp(old + at, new + at, UNDO_BLOCK) == 0)
                entry.unchanged |= htole64(UINT64_C(1) << (at / UNDO_BLOCK));
        digest_window(header, new, base, entry.digests);
        checksum_window(&body_sum, &entry, old, old_size);
        (void)XXH3_64bits_update(&old_sum, old, old_size);
        (void)XXH3_64bits_update(&new_sum, new, new_size);
        if (fd_write_at(copy, &entry, sizeof entry, entry_offset(header, base)) < 0 ||
            (!shared && save_changed_blocks(copy, &entry, old, old_size, content + base) < 0))
            return -1;
        if (write_back && !shared) {
            start_write_back(copy, content + base, content + base + WINDOW);
            drop_behind(copy, content, content + base, content + base + WINDOW);
        }
        if (drops_input)
            drop_behind(input, CACHED_FOR_REREADING, base, base + WINDOW);
        flusher_offer(&flusher, base);
    }
    header->body_checksum = XXH3_64bits_digest(&body_sum);
    header->old_checksum = XXH3_64bits_digest(&old_sum);
    header->new_checksum = XXH3_64bits_digest(&new_sum);
    return give_full_length(copy, header) < 0 ? -1 : flusher_finish(&flusher);
}

static int write_append(int copy, struct undo_header *header, int target, int input,
                        bool write_back)
{
    const struct copy added = {input,
                               copy,
                               .to_offset = header->size,
                               .length = header->new_size - header->old_size,
                               .write_back = write_back,
                               .stoppable = true};
    header->partial = false;
    if (digest_tail(header, target, &header->tail_digest) < 0 || copy_exactly(added) < 0 ||
        content_checksum(copy, header->size, undo_total_size(header), &header->body_checksum) < 0)
        return -1;
    header->new_checksum = header->body_checksum;
    return 0;
}

int undo_write(int copy, struct undo_header *header, const char *name, int target, int input,
               bool write_back)
{
    header->version = UNDO_VERSION;
    header->size = header_size_for(name);
    header->seed = random_bits();
    const int result = header->kind == UNDO_APPEND
                           ? write_append(copy, header, target, input, write_back)
                           : write_overwrite(copy, header, target, input, write_back);
    return result < 0 ? -1 : write_header(copy, header, name);
}
