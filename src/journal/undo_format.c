#include "journal/undo_format.h"

#include "base/bytes.h"
#include "base/fd.h"
#include "base/text.h"
#include "journal/undo_layout.h"

#include <endian.h>
#include <errno.h>
#include <stddef.h>
#include <string.h>
#include <sys/param.h>

enum {
    VERSION_WHOLE = 1,
    VERSION_PARTIAL = 2,
    KIND_PARTIAL = 3,
    LONGEST_NAME = 1024 * 1024,
    TAIL_SIZE = 4096,
    SMALL_ALIGNMENT = 4096,
    LARGE_ALIGNMENT = 64 * 1024,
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

/* Follows that in version 3, and is followed by the name. */
struct stored_extension {
    uint64_t checksum, device, volume, acl, old_checksum, new_checksum, name_length;
};
_Static_assert(sizeof(struct stored_header) == 120 && sizeof(struct stored_extension) == 56,
               "the layout is stored data");

static bool has_entries(const struct undo_header *header)
{
    return header->kind == UNDO_OVERWRITE && header->version != VERSION_WHOLE;
}

off_t piece_end(const struct undo_header *header, off_t start)
{
    off_t end = start - start % SECTOR + SECTOR;
    if (header->old_size > start)
        end = MIN(end, header->old_size);
    if (header->new_size > start)
        end = MIN(end, header->new_size);
    return end;
}

/* Where version 1 stores the digest of the piece of new content at `start`. */
static off_t digest_offset(const struct undo_header *header, off_t start)
{
    const bool past_cut = header->old_size % SECTOR != 0 && start >= header->old_size;
    return header->size + (start / SECTOR + past_cut) * (off_t)sizeof(uint64_t);
}

off_t entry_offset(const struct undo_header *header, off_t base)
{
    return has_entries(header) ? header->size + base / WINDOW * (off_t)sizeof(struct window_entry)
                               : digest_offset(header, base);
}

/* In version 1 this may run past the digests; piece_end() keeps that part from being used. */
int read_entry(int copy, const struct undo_header *header, off_t base, struct window_entry *entry)
{
    entry->unchanged = 0;
    if (has_entries(header))
        return fd_read_exactly(copy, entry, sizeof *entry, entry_offset(header, base));
    return fd_read_at(copy, entry->digests, sizeof entry->digests, entry_offset(header, base)) < 0
               ? -1
               : 0;
}

bool is_unchanged(const struct window_entry *entry, size_t offset_in_window)
{
    return le64toh(entry->unchanged) >> (offset_in_window / UNDO_BLOCK) & 1;
}

size_t window_share(off_t size, off_t base)
{
    return size > base ? (size_t)MIN(size - base, WINDOW) : 0;
}

static off_t index_end(const struct undo_header *header)
{
    if (has_entries(header))
        return entry_offset(header, MAX(header->old_size, header->new_size) + WINDOW - 1);
    return header->new_size == 0
               ? header->size
               : digest_offset(header, header->new_size - 1) + (off_t)sizeof(uint64_t);
}

/* A reflink needs the content to start on a block, and to end the file. */
off_t undo_content_offset(const struct undo_header *header)
{
    const off_t alignment = header->old_size > LARGE_ALIGNMENT ? LARGE_ALIGNMENT : SMALL_ALIGNMENT;
    return (index_end(header) + alignment - 1) / alignment * alignment;
}

off_t undo_total_size(const struct undo_header *header)
{
    return header->kind == UNDO_APPEND ? header->size + header->new_size - header->old_size
                                       : undo_content_offset(header) + header->old_size;
}

int undo_next_change(int copy, const struct undo_header *header, off_t end, struct extent *change)
{
    *change = (struct extent){change->end, end};
    bool found = !header->partial;
    for (off_t at = change->start; header->partial && at < end;) {
        struct window_entry entry;
        const off_t base = at - at % WINDOW;
        if (fd_read_exactly(copy, &entry, sizeof entry.unchanged, entry_offset(header, base)) < 0)
            return -1;
        for (; at < MIN(base + WINDOW, end); at += UNDO_BLOCK) {
            const bool unchanged = is_unchanged(&entry, (size_t)(at - base));
            if (found && unchanged) {
                change->end = at;
                return true;
            }
            if (!found && !unchanged)
                change->start = at;
            found |= !unchanged;
        }
    }
    return found && change->start < end;
}

void checksum_window(XXH3_state_t *state, const struct window_entry *entry, const char *old,
                     size_t size)
{
    (void)XXH3_64bits_update(state, entry, sizeof *entry);
    for (size_t at = 0; at < size; at += UNDO_BLOCK)
        if (!is_unchanged(entry, at))
            (void)XXH3_64bits_update(state, old + at, MIN(size - at, UNDO_BLOCK));
}

static int checksum_body(int copy, const struct undo_header *header, uint64_t *checksum)
{
    if (!has_entries(header))
        return content_checksum(copy, header->size, undo_total_size(header), checksum);
    AUTO_FREE char *old = resize(NULL, WINDOW, 1);
    XXH3_state_t state = {0};
    (void)XXH3_64bits_reset(&state);
    for (off_t base = 0; base < MAX(header->old_size, header->new_size); base += WINDOW) {
        const size_t size = window_share(header->old_size, base);
        struct window_entry entry;
        if (fd_read_exactly(copy, old, size, undo_content_offset(header) + base) < 0 ||
            read_entry(copy, header, base, &entry) < 0)
            return -1;
        checksum_window(&state, &entry, old, size);
    }
    *checksum = XXH3_64bits_digest(&state);
    return 0;
}

/* `extension` is followed by the name. The seed ties it to its header. */
static uint64_t checksum_extension(const struct stored_extension *extension, uint64_t seed)
{
    return XXH3_64bits_withSeed(&extension->device,
                                sizeof *extension - sizeof extension->checksum +
                                    (size_t)le64toh(extension->name_length),
                                seed);
}

static uint64_t checksum_header(const struct stored_header *stored)
{
    return XXH3_64bits(stored, offsetof(struct stored_header, header_checksum));
}

int digest_tail(const struct undo_header *header, int target, uint64_t *result)
{
    char tail[TAIL_SIZE];
    const off_t size = MIN(header->old_size, TAIL_SIZE);
    const ssize_t count = fd_read_at(target, tail, (size_t)size, header->old_size - size);
    if (count >= 0)
        errno = ENODATA;
    if (count != size)
        return -1;
    *result = piece_digest(header, tail, size);
    return 0;
}

off_t header_size_for(const char *name)
{
    return (off_t)(sizeof(struct stored_header) + sizeof(struct stored_extension) + strlen(name));
}

int write_header(int copy, struct undo_header *header, const char *name)
{
    struct stored_header stored = {
        .version = htole32(UNDO_VERSION),
        .kind = htole32(header->partial ? KIND_PARTIAL : header->kind),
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
    header->id = checksum_header(&stored);
    stored.header_checksum = htole64(header->id);

    const struct stored_extension extension = {
        .device = htole64(header->device),
        .volume = htole64(header->volume),
        .acl = htole64(header->acl),
        .old_checksum = htole64(header->old_checksum),
        .new_checksum = htole64(header->new_checksum),
        .name_length = htole64(strlen(name)),
    };
    AUTO(bytes_release) struct bytes bytes = {0};
    bytes_add(&bytes, &stored, sizeof stored);
    bytes_add(&bytes, &extension, sizeof extension);
    bytes_add(&bytes, name, strlen(name));
    struct stored_extension *added = (void *)(bytes.data + sizeof stored);
    added->checksum = htole64(checksum_extension(added, header->seed));
    return fd_write_at(copy, bytes.data, bytes.size, 0);
}

static enum undo_validity decode(const struct stored_header *stored, struct undo_header *header)
{
    const uint32_t version = le32toh(stored->version);
    const bool partial = version == VERSION_PARTIAL
                             ? le32toh(stored->kind) == UNDO_OVERWRITE
                             : version == UNDO_VERSION && le32toh(stored->kind) == KIND_PARTIAL;
    const uint32_t kind = partial ? UNDO_OVERWRITE : le32toh(stored->kind);
    const uint64_t old_size = le64toh(stored->old_size);
    const uint64_t new_size = le64toh(stored->new_size);
    if ((version != VERSION_WHOLE && version != UNDO_VERSION && !partial) ||
        le64toh(stored->header_checksum) != checksum_header(stored) ||
        (kind != UNDO_OVERWRITE && (kind != UNDO_APPEND || new_size < old_size)) ||
        MAX(old_size, new_size) >= largest_size ||
        (le32toh(stored->old_mode) | le32toh(stored->new_mode)) > ALLPERMS)
        return UNDO_DAMAGED;

    *header = (struct undo_header){
        .kind = (enum undo_kind)kind,
        .version = version,
        .size = sizeof *stored,
        .id = le64toh(stored->header_checksum),
        .partial = partial,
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

static int read_extension(int copy, struct undo_header *header, char **name)
{
    struct stored_extension fixed = {0};
    if (fd_read_at(copy, &fixed, sizeof fixed, header->size) < 0)
        return -1;
    if (le64toh(fixed.name_length) > LONGEST_NAME)
        return UNDO_DAMAGED;
    const size_t length = (size_t)le64toh(fixed.name_length);
    AUTO_FREE struct stored_extension *whole = resize(NULL, sizeof fixed + length, 1);
    const ssize_t count = fd_read_at(copy, whole, sizeof fixed + length, header->size);
    if (count < 0 || (size_t)count < sizeof fixed + length)
        return count < 0 ? -1 : UNDO_CUT_SHORT;
    if (memcmp(whole, &fixed, sizeof fixed) != 0 ||
        le64toh(fixed.checksum) != checksum_extension(whole, header->seed))
        return UNDO_DAMAGED;

    header->size += count;
    header->device = le64toh(fixed.device);
    header->volume = le64toh(fixed.volume);
    header->acl = le64toh(fixed.acl);
    header->old_checksum = le64toh(fixed.old_checksum);
    header->new_checksum = le64toh(fixed.new_checksum);
    *name = text_format("%.*s", (int)length, (const char *)(whole + 1));
    return UNDO_VALID;
}

int undo_read_header(int copy, struct undo_header *header, char **name)
{
    struct stored_header stored = {0};
    const ssize_t size = fd_read_at(copy, &stored, sizeof stored, 0);
    if (size < 0)
        return -1;
    if (memcmp(stored.magic, magic, MIN((size_t)size, sizeof magic)) != 0)
        return UNDO_NOT_A_COPY;
    /* Only the magic and the version are promised to stay where they are. */
    if (le32toh(stored.version) > UNDO_VERSION)
        return UNDO_NEWER_VERSION;
    const enum undo_validity validity =
        (size_t)size < sizeof stored ? UNDO_CUT_SHORT : decode(&stored, header);
    return validity == UNDO_VALID && header->version == UNDO_VERSION
               ? read_extension(copy, header, name)
               : (int)validity;
}

int undo_check_body(int copy, const struct undo_header *header)
{
    struct node node;
    uint64_t checksum = 0;
    if (node_of(copy, &node) < 0)
        return -1;
    if (node.size != undo_total_size(header))
        return node.size < undo_total_size(header) ? UNDO_CUT_SHORT : UNDO_DAMAGED;
    if (checksum_body(copy, header, &checksum) < 0)
        return -1;
    return checksum == header->body_checksum ? UNDO_VALID : UNDO_DAMAGED;
}
