#include "journal/undo_format.h"

#include "base/fd.h"
#include "base/random.h"
#include "base/signals.h"
#include "fs/copy.h"
#include "fs/flusher.h"

#include <endian.h>
#include <stddef.h>
#include <string.h>
#include <sys/param.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    VERSION = 1,
    SECTOR = 512,
    TAIL_SIZE = 4096,
    SMALL_ALIGNMENT = 4096,
    LARGE_ALIGNMENT = 64 * 1024,
    PIECES_PER_BUFFER = COPY_BUFFER_SIZE / SECTOR + 1,
};
static const char magic[16] = "safewrite undo\n";
static const uint64_t largest_size = UINT64_C(1) << 62; /* no sum of sizes can overflow */

/* Little-endian, without padding. */
struct stored_header {
    char magic[sizeof magic];
    uint32_t version, kind;
    uint64_t inode, born_seconds;
    uint32_t born_nanoseconds, generation;
    uint64_t old_size, new_size;
    uint32_t old_mode, old_uid, old_gid;
    uint32_t new_mode, new_uid, new_gid;
    uint64_t seed, tail_digest, body_checksum, header_checksum;
};
enum {
    HEADER_SIZE = sizeof(struct stored_header)
};
_Static_assert(HEADER_SIZE == 120, "the layout is stored data");

/*
 * Content is judged in pieces: sectors, cut also where the old content ends and where the new one
 * does. Whatever length an interrupted write or rollback leaves, the file ends with a whole piece.
 */
static off_t piece_end(const struct undo_header *header, off_t start)
{
    off_t end = start - start % SECTOR + SECTOR;
    if (header->old_size > start)
        end = MIN(end, header->old_size);
    if (header->new_size > start)
        end = MIN(end, header->new_size);
    return end;
}

/* Where the digest of the piece of new content at `start` is stored. */
static off_t digest_offset(const struct undo_header *header, off_t start)
{
    const bool past_cut = header->old_size % SECTOR != 0 && start >= header->old_size;
    return HEADER_SIZE + (start / SECTOR + past_cut) * (off_t)sizeof(uint64_t);
}

static uint64_t digest(const struct undo_header *header, const char *bytes, off_t size)
{
    return XXH3_64bits_withSeed(bytes, (size_t)size, header->seed);
}

/* A reflink needs the content to start on a block, and to end the file. */
off_t undo_content_offset(const struct undo_header *header)
{
    const off_t digests_end = header->new_size == 0 ? HEADER_SIZE
                                                    : digest_offset(header, header->new_size - 1) +
                                                          (off_t)sizeof(uint64_t);
    const off_t alignment = header->old_size > LARGE_ALIGNMENT ? LARGE_ALIGNMENT : SMALL_ALIGNMENT;
    return (digests_end + alignment - 1) / alignment * alignment;
}

static off_t total_size(const struct undo_header *header)
{
    return header->kind == UNDO_APPEND ? HEADER_SIZE + header->new_size - header->old_size
                                       : undo_content_offset(header) + header->old_size;
}

static int checksum_body(int copy, const struct undo_header *header, uint64_t *checksum)
{
    const off_t size = total_size(header);
    AUTO_FREE char *buffer = resize(NULL, buffer_share(size), 1);
    XXH3_state_t state = {0};
    (void)XXH3_64bits_reset(&state);
    for (off_t offset = HEADER_SIZE; offset < size; offset += COPY_BUFFER_SIZE) {
        const size_t count = buffer_share(size - offset);
        if (fd_read_exactly(copy, buffer, count, offset) < 0)
            return -1;
        (void)XXH3_64bits_update(&state, buffer, count);
    }
    *checksum = XXH3_64bits_digest(&state);
    return 0;
}

static uint64_t checksum_header(const struct stored_header *stored)
{
    return XXH3_64bits(stored, offsetof(struct stored_header, header_checksum));
}

static int digest_tail(const struct undo_header *header, int target, uint64_t *result)
{
    char tail[TAIL_SIZE];
    const off_t size = MIN(header->old_size, TAIL_SIZE);
    const ssize_t count = fd_read_at(target, tail, (size_t)size, header->old_size - size);
    if (count >= 0)
        errno = ENODATA;
    if (count != size)
        return -1;
    *result = digest(header, tail, size);
    return 0;
}

static int write_digests(int copy, const struct undo_header *header, int input)
{
    AUTO_FREE char *buffer = resize(NULL, buffer_share(header->new_size), 1);
    for (off_t base = 0; base < header->new_size; base += COPY_BUFFER_SIZE) {
        const size_t size = buffer_share(header->new_size - base);
        if (fd_read_exactly(input, buffer, size, base) < 0)
            return -1;
        uint64_t digests[PIECES_PER_BUFFER];
        size_t count = 0;
        for (off_t start = base, end; start < base + (off_t)size; start = end) {
            end = piece_end(header, start);
            digests[count++] = htole64(digest(header, buffer + (start - base), end - start));
        }
        if (fd_write_at(copy, digests, count * sizeof *digests, digest_offset(header, base)) < 0)
            return -1;
    }
    return 0;
}

static int write_content(int copy, struct undo_header *header, int target, int input,
                         bool write_back)
{
    struct copy content = {.to = copy, .write_back = write_back, .stoppable = true};
    if (header->kind == UNDO_APPEND) {
        content.from = input;
        content.to_offset = HEADER_SIZE;
        content.length = header->new_size - header->old_size;
        return digest_tail(header, target, &header->tail_digest) < 0 ? -1 : copy_exactly(content);
    }

    content.from = target;
    content.to_offset = undo_content_offset(header);
    content.length = header->old_size;
    if (content.length == 0)
        return RETRY(ftruncate(copy, content.to_offset));
    return copy_by_reflink(&content) == 0 ? 0 : copy_exactly(content);
}

int undo_write(int copy, struct undo_header *header, int target, int input, bool write_back)
{
    header->seed = random_bits();
    if (write_content(copy, header, target, input, write_back) < 0)
        return -1;
    const bool overwriting = header->kind == UNDO_OVERWRITE;
    AUTO(flusher_release) struct flusher flusher = {.fd = write_back ? copy : -1};
    flusher_offer(&flusher, overwriting ? header->old_size : header->new_size - header->old_size);
    if ((overwriting && write_digests(copy, header, input) < 0) ||
        checksum_body(copy, header, &header->body_checksum) < 0 || flusher_finish(&flusher) < 0)
        return -1;

    struct stored_header stored = {
        .version = htole32(VERSION),
        .kind = htole32(header->kind),
        .inode = htole64(header->binding.inode),
        .born_seconds = htole64(header->binding.born_seconds),
        .born_nanoseconds = htole32(header->binding.born_nanoseconds),
        .generation = htole32(header->binding.generation),
        .old_size = htole64((uint64_t)header->old_size),
        .new_size = htole64((uint64_t)header->new_size),
        .old_mode = htole32(header->before.mode),
        .old_uid = htole32(header->before.uid),
        .old_gid = htole32(header->before.gid),
        .new_mode = htole32(header->after.mode),
        .new_uid = htole32(header->after.uid),
        .new_gid = htole32(header->after.gid),
        .seed = htole64(header->seed),
        .tail_digest = htole64(header->tail_digest),
        .body_checksum = htole64(header->body_checksum),
    };
    memcpy(stored.magic, magic, sizeof magic);
    stored.header_checksum = htole64(checksum_header(&stored));
    return fd_write_at(copy, &stored, sizeof stored, 0);
}

static enum undo_validity decode(const struct stored_header *stored, struct undo_header *header)
{
    const uint32_t kind = le32toh(stored->kind);
    const uint64_t old_size = le64toh(stored->old_size);
    const uint64_t new_size = le64toh(stored->new_size);
    if (le32toh(stored->version) != VERSION ||
        le64toh(stored->header_checksum) != checksum_header(stored) ||
        (kind != UNDO_OVERWRITE && (kind != UNDO_APPEND || new_size < old_size)) ||
        MAX(old_size, new_size) >= largest_size ||
        (le32toh(stored->old_mode) | le32toh(stored->new_mode)) > ALLPERMS)
        return UNDO_DAMAGED;

    *header = (struct undo_header){
        .kind = (enum undo_kind)kind,
        .binding = {le64toh(stored->inode), le64toh(stored->born_seconds),
                    le32toh(stored->born_nanoseconds), le32toh(stored->generation)},
        .old_size = (off_t)old_size,
        .new_size = (off_t)new_size,
        .before = {le32toh(stored->old_mode), le32toh(stored->old_uid), le32toh(stored->old_gid)},
        .after = {le32toh(stored->new_mode), le32toh(stored->new_uid), le32toh(stored->new_gid)},
        .seed = le64toh(stored->seed),
        .tail_digest = le64toh(stored->tail_digest),
        .body_checksum = le64toh(stored->body_checksum),
    };
    return UNDO_VALID;
}

int undo_read_header(int copy, struct undo_header *header)
{
    struct stored_header stored = {0};
    const ssize_t size = fd_read_at(copy, &stored, sizeof stored, 0);
    if (size < 0)
        return -1;
    if (memcmp(stored.magic, magic, MIN((size_t)size, sizeof magic)) != 0)
        return UNDO_NOT_A_COPY;
    /* Only the magic and the version are promised to stay where they are. */
    if (le32toh(stored.version) > VERSION)
        return UNDO_NEWER_VERSION;
    return size < HEADER_SIZE ? UNDO_CUT_SHORT : (int)decode(&stored, header);
}

int undo_check_body(int copy, const struct undo_header *header)
{
    struct node node;
    uint64_t checksum = 0;
    if (node_of(copy, &node) < 0)
        return -1;
    if (node.size != total_size(header))
        return node.size < total_size(header) ? UNDO_CUT_SHORT : UNDO_DAMAGED;
    if (checksum_body(copy, header, &checksum) < 0)
        return -1;
    return checksum == header->body_checksum ? UNDO_VALID : UNDO_DAMAGED;
}

/* What the pieces seen so far have in common. */
struct evidence {
    bool all_old, all_new, all_explained;
};

/* One buffer's worth of the file, starting at `base`, with what the copy says belongs there. */
struct window {
    char actual[COPY_BUFFER_SIZE];
    char recorded[COPY_BUFFER_SIZE]; /* the old content, or for an append what was being added */
    uint64_t digests[PIECES_PER_BUFFER];
};

static int read_window(int copy, const struct undo_header *header, int target, off_t base,
                       off_t end, struct window *window)
{
    const size_t size = (size_t)(end - base);
    if (fd_read_exactly(target, window->actual, size, base) < 0)
        return -1;
    if (header->kind == UNDO_APPEND)
        return fd_read_exactly(copy, window->recorded, size, HEADER_SIZE + base - header->old_size);
    /* Either read may run past what it is after; piece_end() keeps that part from being used. */
    return fd_read_at(copy, window->recorded, size, undo_content_offset(header) + base) < 0 ||
                   fd_read_at(copy, window->digests, sizeof window->digests,
                              digest_offset(header, base)) < 0
               ? -1
               : 0;
}

static void weigh_window(const struct undo_header *header, const struct window *window, off_t base,
                         off_t limit, struct evidence *evidence)
{
    const bool appending = header->kind == UNDO_APPEND;
    size_t index = 0;
    bool after_old_only = false;
    for (off_t start = base, end; start < limit; start = end, index++) {
        end = MIN(piece_end(header, start), limit);
        const char *actual = window->actual + (start - base);
        const size_t size = (size_t)(end - start);
        const bool as_recorded = (appending || end <= header->old_size) &&
                                 memcmp(actual, window->recorded + (start - base), size) == 0;
        const bool is_old = as_recorded && !appending;
        const bool is_new = appending
                                ? as_recorded
                                : end <= header->new_size && digest(header, actual, end - start) ==
                                                                 le64toh(window->digests[index]);
        /* A power cut can leave a file longer than the data that reached the disk. */
        const bool is_unwritten =
            start >= MIN(header->old_size, header->new_size) && all_zero(actual, size);

        /* A sector is written whole: new bytes behind the old end come with new ones before it. */
        const bool torn = after_old_only && start % SECTOR != 0 && start == header->old_size;
        after_old_only = is_old && !is_new;

        evidence->all_old &= is_old;
        evidence->all_new &= is_new;
        evidence->all_explained &= is_old || (is_new && !torn) || is_unwritten;
    }
}

static int weigh(int copy, const struct undo_header *header, int target, off_t from, off_t to,
                 struct evidence *evidence)
{
    *evidence = (struct evidence){true, true, true};
    AUTO_FREE struct window *window = resize(NULL, 1, sizeof *window);
    for (off_t base = from, end; base < to && evidence->all_explained; base = end) {
        end = MIN(base - base % COPY_BUFFER_SIZE + COPY_BUFFER_SIZE, to);
        if (read_window(copy, header, target, base, end, window) < 0)
            return -1;
        weigh_window(header, window, base, end, evidence);
    }
    return 0;
}

static int judge_append(int copy, const struct undo_header *header, int target, off_t size)
{
    uint64_t tail = 0;
    struct evidence evidence;
    if (size < header->old_size)
        return FILE_IS_EDITED;
    if (digest_tail(header, target, &tail) < 0 ||
        weigh(copy, header, target, header->old_size, MIN(size, header->new_size), &evidence) < 0)
        return -1;
    if (size == header->old_size && tail == header->tail_digest)
        return FILE_IS_OLD;
    /* What others have added behind a whole append is no reason to doubt it. */
    if (size >= header->new_size && evidence.all_new)
        return FILE_IS_NEW;
    return size <= header->new_size && evidence.all_explained && tail == header->tail_digest
               ? FILE_IS_MIXED
               : FILE_IS_EDITED;
}

static int judge_overwrite(int copy, const struct undo_header *header, int target, off_t size)
{
    const off_t old_size = header->old_size;
    const off_t new_size = header->new_size;
    if (size != old_size && size != new_size &&
        (size < MIN(old_size, new_size) || size > MAX(old_size, new_size) || size % SECTOR != 0))
        return FILE_IS_EDITED;

    struct evidence evidence;
    if (weigh(copy, header, target, 0, size, &evidence) < 0)
        return -1;
    if (!evidence.all_explained)
        return FILE_IS_EDITED;
    if (size == old_size && evidence.all_old)
        return FILE_IS_OLD;
    return size == new_size && evidence.all_new ? FILE_IS_NEW : FILE_IS_MIXED;
}

int undo_judge(int copy, const struct undo_header *header, int target)
{
    struct node node;
    if (node_of(target, &node) < 0)
        return -1;
    return header->kind == UNDO_APPEND ? judge_append(copy, header, target, node.size)
                                       : judge_overwrite(copy, header, target, node.size);
}
