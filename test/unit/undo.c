/*
 * Checking an undo copy, and judging a file against it. The copies are encoded here, from
 * docs/undo-format.md, so a mistake that the product's writer and reader share still shows.
 */
#include "table.h"

#include "base/fd.h"
#include "journal/undo_format.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    HEADER = 120,
    EXTENSION = 56,
    SECTOR = 512,
    BLOCK = 4096,
    WINDOW = 32 * BLOCK,
    ENTRY = 2064,
    LARGEST = 2 * WINDOW,
    SEED = 12345,
    OLD_MODE = 0600,
    NEW_MODE = 0640,
};

#define NAME "target"

/* Of the copy that is being encoded: HEADER, and in version 3 the extension too. */
static size_t header_size;

/* The write that a copy was made for. */
struct write {
    size_t old_size, new_size;
    size_t same_from, same_to; /* the two contents differ in every byte outside this range */
    bool append, partial;
    bool is_version_3;
};

static const struct write even = {.old_size = 3000, .new_size = 3000};
static const struct write growing = {.old_size = 3000, .new_size = 5000};
static const struct write shrinking = {.old_size = 5000, .new_size = 3000};
static const struct write aligned = {.old_size = 1024, .new_size = 2048};
static const struct write filling = {.new_size = 1000};
static const struct write emptying = {.old_size = 1000};
static const struct write identical = {.old_size = 3000, .new_size = 3000, .same_to = 3000};
static const struct write extending = {.old_size = 3000, .new_size = 5000, .same_to = 3000};
static const struct write of_64k = {.old_size = 65536, .new_size = 1000};
static const struct write large = {.old_size = 70000, .new_size = 140000};
static const struct write append = {.old_size = 5000, .new_size = 7000, .append = true};
static const struct write partial = {.old_size = 140000,
                                     .new_size = 150000,
                                     .same_from = BLOCK,
                                     .same_to = WINDOW + BLOCK,
                                     .partial = true};

enum content {
    OLD,
    NEW,
    ZEROS,
};

static uint8_t contents[ZEROS + 1][LARGEST];
static uint8_t copy[LARGEST];

static void put(size_t offset, size_t size, uint64_t value)
{
    for (size_t i = 0; i < size; i++)
        copy[offset + i] = (uint8_t)(value >> 8 * i);
}

/* Stores the digests of the new pieces in the window at `base`, and returns where they end. */
static size_t put_digests(const struct write *write, size_t base, size_t offset)
{
    for (size_t start = base, end; start < MIN(base + WINDOW, write->new_size); start = end) {
        end = MIN(start - start % SECTOR + SECTOR, write->new_size);
        if (start < write->old_size)
            end = MIN(end, write->old_size);
        put(offset, 8, XXH3_64bits_withSeed(contents[NEW] + start, end - start, SEED));
        offset += 8;
    }
    return offset;
}

static size_t content_offset(const struct write *write, size_t digests_end)
{
    const size_t alignment = write->old_size > 65536 ? 65536 : 4096;
    return roundup(digests_end, alignment);
}

/* This and the next two fill in the body and its checksum, and return the length of the copy. */
static size_t put_append(const struct write *write)
{
    const size_t tail = MIN(write->old_size, 4096);
    const size_t added = write->new_size - write->old_size;
    memcpy(copy + header_size, contents[NEW] + write->old_size, added);
    put(96, 8, XXH3_64bits_withSeed(contents[OLD] + write->old_size - tail, tail, SEED));
    put(104, 8, XXH3_64bits(copy + header_size, added));
    return header_size + added;
}

static size_t put_whole(const struct write *write)
{
    size_t offset = HEADER;
    for (size_t base = 0; base < write->new_size; base += WINDOW)
        offset = put_digests(write, base, offset);
    offset = content_offset(write, offset);
    memcpy(copy + offset, contents[OLD], write->old_size);
    put(104, 8, XXH3_64bits(copy + HEADER, offset + write->old_size - HEADER));
    return offset + write->old_size;
}

static size_t put_partial(const struct write *write)
{
    const size_t windows = howmany(MAX(write->old_size, write->new_size), WINDOW);
    const size_t content = content_offset(write, header_size + windows * ENTRY);
    XXH3_state_t sum = {0};
    (void)XXH3_64bits_reset(&sum);
    for (size_t base = 0, entry = header_size; base < windows * WINDOW;
         base += WINDOW, entry += ENTRY) {
        uint64_t same = 0;
        for (size_t at = base; at < base + WINDOW; at += BLOCK)
            if (write->partial && at >= write->same_from && at + BLOCK <= write->same_to)
                same |= UINT64_C(1) << (at - base) / BLOCK;
        put(entry, 8, same);
        (void)put_digests(write, base, entry + 8);
        (void)XXH3_64bits_update(&sum, copy + entry, ENTRY);
        for (size_t at = base; at < MIN(base + WINDOW, write->old_size); at += BLOCK, same >>= 1) {
            const size_t size = same & 1 ? 0 : MIN(write->old_size - at, BLOCK);
            memcpy(copy + content + at, contents[OLD] + at, size);
            (void)XXH3_64bits_update(&sum, contents[OLD] + at, size);
        }
    }
    put(104, 8, XXH3_64bits_digest(&sum));
    return content + write->old_size;
}

static void seal_header(void)
{
    put(112, 8, XXH3_64bits(copy, 112));
}

/* Fills `contents` and `copy`, and returns the length of the copy. */
static size_t encode(const struct write *write)
{
    for (size_t i = 0; i < MAX(write->old_size, write->new_size) + BLOCK; i++) {
        const bool same = i >= write->same_from && i < write->same_to;
        contents[OLD][i] = (uint8_t)(1 + i % 113);
        contents[NEW][i] = same ? contents[OLD][i] : (uint8_t)(128 + i % 127);
    }
    memset(copy, 0, sizeof copy);
    memcpy(copy, "safewrite undo\n", 16);
    put(16, 4, write->is_version_3 ? 3 : write->partial ? 2 : 1);
    put(20, 4, write->append ? 2 : write->is_version_3 && write->partial ? 3 : 1);
    header_size = HEADER;
    if (write->is_version_3) {
        header_size += EXTENSION + strlen(NAME);
        put(HEADER + 48, 8, strlen(NAME));
        memcpy(copy + HEADER + EXTENSION, NAME, sizeof NAME);
        put(HEADER, 8, XXH3_64bits_withSeed(copy + HEADER + 8, header_size - HEADER - 8, SEED));
    }
    put(48, 8, write->old_size);
    put(56, 8, write->new_size);
    for (size_t offset = 64; offset <= 76; offset += 12) {
        put(offset, 4, offset == 64 ? OLD_MODE : NEW_MODE);
        put(offset + 4, 4, geteuid());
        put(offset + 8, 4, getegid());
    }
    put(88, 8, SEED);
    const size_t size = write->append                           ? put_append(write)
                        : write->partial || write->is_version_3 ? put_partial(write)
                                                                : put_whole(write);
    seal_header();
    return size;
}

static int file_of(const uint8_t *bytes, size_t size)
{
    const int fd = memfd_create("unit", MFD_CLOEXEC);
    assert_int_equal(fd_write_at(fd, bytes, size, 0), 0);
    return fd;
}

static int validity_of(int fd, struct undo_header *header)
{
    AUTO_FREE char *name = NULL;
    const int validity = undo_read_header(fd, header, &name);
    assert_true(name == NULL || strcmp(name, NAME) == 0);
    return validity == UNDO_VALID ? undo_check_body(fd, header) : validity;
}

struct row {
    const char *name;
    const struct write *write;
    struct stretch {
        enum content content;
        size_t end;
    } file[3];
    size_t edit; /* the offset of a byte that is changed as well, or 0 for none */
    enum undo_verdict verdict;
    bool has_new_mode;
    bool beyond_repair; /* not even --recover=force can restore it */
};

static const struct row overwrites[] = {
    {"untouched", &growing, {{OLD, 3000}}, .verdict = FILE_IS_OLD},
    {"complete", &growing, {{NEW, 5000}}, .verdict = FILE_IS_NEW},
    {"first sector written", &even, {{NEW, 512}, {OLD, 3000}}, .verdict = FILE_IS_MIXED},
    {"last piece written", &even, {{OLD, 2560}, {NEW, 3000}}, .verdict = FILE_IS_MIXED},
    {"a byte short of a sector", &even, {{NEW, 511}, {OLD, 3000}}, .verdict = FILE_IS_EDITED},
    {"a byte past a sector", &even, {{NEW, 513}, {OLD, 3000}}, .verdict = FILE_IS_EDITED},
    {"old, last byte edited", &even, {{OLD, 3000}}, .edit = 2999, .verdict = FILE_IS_EDITED},
    {"new, one byte edited", &even, {{NEW, 3000}}, .edit = 700, .verdict = FILE_IS_EDITED},
    {"new up to the old length", &growing, {{NEW, 3000}}, .verdict = FILE_IS_MIXED},
    {"grown by whole sectors", &growing, {{NEW, 3584}}, .verdict = FILE_IS_MIXED},
    {"grown into a sector", &growing, {{NEW, 3000}, {ZEROS, 3600}}, .verdict = FILE_IS_EDITED},
    {"below both lengths", &growing, {{OLD, 2560}}, .verdict = FILE_IS_EDITED},
    {"above both lengths", &growing, {{NEW, 5000}, {ZEROS, 5120}}, .verdict = FILE_IS_EDITED},
    {"zeros past the old end", &growing, {{OLD, 3000}, {ZEROS, 5000}}, .verdict = FILE_IS_MIXED},
    {"zeros before it", &growing, {{OLD, 2560}, {ZEROS, 5000}}, .verdict = FILE_IS_EDITED},
    /* A sector is written whole, so no crash leaves new bytes behind old ones within it. */
    {"old end splits a sector", &growing, {{OLD, 3000}, {NEW, 5000}}, .verdict = FILE_IS_EDITED},
    {"old end between sectors", &aligned, {{OLD, 1024}, {NEW, 2048}}, .verdict = FILE_IS_MIXED},
    {"same up to the old end", &extending, {{OLD, 3000}, {NEW, 5000}}, .verdict = FILE_IS_NEW},
    {"not yet cut", &shrinking, {{NEW, 3000}, {OLD, 5000}}, .verdict = FILE_IS_MIXED},
    {"cut, but not written", &shrinking, {{OLD, 3000}}, .verdict = FILE_IS_MIXED},
    {"zeros past the new end", &shrinking, {{NEW, 3000}, {ZEROS, 5000}}, .verdict = FILE_IS_MIXED},
    {"cut and written", &shrinking, {{NEW, 3000}}, .verdict = FILE_IS_NEW},
    {"still empty", &filling, .verdict = FILE_IS_OLD},
    {"emptied", &emptying, .verdict = FILE_IS_NEW},
    {"same content, old mode", &identical, {{OLD, 3000}}, .verdict = FILE_IS_OLD},
    {"same content, new mode",
     &identical,
     {{OLD, 3000}},
     .has_new_mode = true,
     .verdict = FILE_IS_NEW},
    {"old content, new mode", &even, {{OLD, 3000}}, .has_new_mode = true, .verdict = FILE_IS_OLD},
    {"two windows", &large, {{NEW, 140000}}, .verdict = FILE_IS_NEW},
    {"second window edited", &large, {{NEW, 140000}}, .edit = WINDOW, .verdict = FILE_IS_EDITED},
    {"largest with small alignment", &of_64k, {{OLD, 65536}}, .verdict = FILE_IS_OLD},
};

static const struct row appends[] = {
    {"untouched", &append, {{OLD, 5000}}, .verdict = FILE_IS_OLD},
    {"complete", &append, {{OLD, 5000}, {NEW, 7000}}, .verdict = FILE_IS_NEW},
    {"a byte short", &append, {{OLD, 5000}, {NEW, 6999}}, .verdict = FILE_IS_MIXED},
    {"zeros in its place", &append, {{OLD, 5000}, {ZEROS, 7000}}, .verdict = FILE_IS_MIXED},
    {"other bytes in its place", &append, {{OLD, 6000}}, .verdict = FILE_IS_EDITED},
    {"more behind all of it",
     &append,
     {{OLD, 5000}, {NEW, 7000}, {OLD, 7100}},
     .verdict = FILE_IS_NEW},
    {"more behind zeros",
     &append,
     {{OLD, 5000}, {ZEROS, 7000}, {OLD, 7100}},
     .verdict = FILE_IS_EDITED},
    {"truncated", &append, {{OLD, 4999}}, .verdict = FILE_IS_EDITED},
    {"edit in the last 4096 bytes", &append, {{OLD, 5000}}, .edit = 904, .verdict = FILE_IS_EDITED},
    {"edit before those", &append, {{OLD, 5000}}, .edit = 903, .verdict = FILE_IS_OLD},
    {"edit, and a part added",
     &append,
     {{OLD, 5000}, {NEW, 6000}},
     .edit = 4999,
     .verdict = FILE_IS_EDITED},
};

static const struct row partials[] = {
    {"untouched", &partial, {{OLD, 140000}}, .verdict = FILE_IS_OLD},
    {"complete", &partial, {{NEW, 150000}}, .verdict = FILE_IS_NEW},
    {"first window written", &partial, {{NEW, WINDOW}, {OLD, 140000}}, .verdict = FILE_IS_MIXED},
    {"saved block edited", &partial, {{OLD, 140000}}, .edit = BLOCK - 1, .verdict = FILE_IS_EDITED},
    {"omitted block edited",
     &partial,
     {{OLD, 140000}},
     .edit = BLOCK,
     .verdict = FILE_IS_EDITED,
     .beyond_repair = true},
    {"last omitted byte edited",
     &partial,
     {{OLD, 140000}},
     .edit = WINDOW + BLOCK - 1,
     .verdict = FILE_IS_EDITED,
     .beyond_repair = true},
    {"omitted blocks zeroed, like their holes",
     &partial,
     {{OLD, BLOCK}, {ZEROS, WINDOW}, {OLD, 140000}},
     .verdict = FILE_IS_EDITED,
     .beyond_repair = true},
    {"cut behind the omitted blocks", &partial, {{OLD, WINDOW + BLOCK}}, .verdict = FILE_IS_EDITED},
    {"cut within them",
     &partial,
     {{OLD, WINDOW + BLOCK - 1}},
     .verdict = FILE_IS_EDITED,
     .beyond_repair = true},
};

static void check_verdict_of(const struct row *row, const struct write *write)
{
    AUTO_CLOSE int fd = file_of(copy, encode(write));
    struct undo_header header;
    assert_int_equal(validity_of(fd, &header), UNDO_VALID);

    static uint8_t bytes[LARGEST];
    size_t size = 0;
    for (size_t i = 0; i < COUNT_OF(row->file) && row->file[i].end > 0; size = row->file[i++].end)
        memcpy(bytes + size, contents[row->file[i].content] + size, row->file[i].end - size);
    if (row->edit != 0)
        bytes[row->edit] ^= 1;
    AUTO_CLOSE int target = file_of(bytes, size);
    assert_int_equal(fchmod(target, row->has_new_mode ? NEW_MODE : OLD_MODE), 0);
    assert_int_equal(undo_judge(fd, &header, target), row->verdict);
    assert_int_equal(undo_can_restore(fd, &header, target), !row->beyond_repair);
}

static void check_verdict(const void *data)
{
    const struct row *row = data;
    struct write latest = *row->write;
    latest.is_version_3 = true;
    check_verdict_of(row, row->write);
    check_verdict_of(row, &latest);
}

static const struct write even_3 = {.old_size = 3000, .new_size = 3000, .is_version_3 = true};

static const struct damage_row {
    const char *name;
    const struct write *write;
    struct {
        size_t offset, size;
        uint64_t value;
    } field;       /* is set, with a checksum to match */
    size_t flip;   /* the offset of a byte that is changed after that, or 0 for none */
    size_t length; /* of the copy, or 0 for the right one */
    enum undo_validity validity;
} damage[] = {
    {"magic", &even, .flip = 15, .validity = UNDO_NOT_A_COPY},
    {"version 4", &even, .field = {16, 4, 4}, .length = 20, .validity = UNDO_NEWER_VERSION},
    {"version 0", &even, .field = {16, 4, 0}, .validity = UNDO_DAMAGED},
    {"version 2 of an append", &append, .field = {16, 4, 2}, .validity = UNDO_DAMAGED},
    {"kind 3", &even, .field = {20, 4, 3}, .validity = UNDO_DAMAGED},
    {"length of 2^62", &even, .field = {48, 8, UINT64_C(1) << 62}, .validity = UNDO_DAMAGED},
    {"mode with a type", &even, .field = {76, 4, S_IFREG}, .validity = UNDO_DAMAGED},
    {"header", &even, .flip = 24, .validity = UNDO_DAMAGED},
    {"digest", &even, .flip = HEADER, .validity = UNDO_DAMAGED},
    {"last old byte", &even, .flip = 4096 + 2999, .validity = UNDO_DAMAGED},
    {"added byte", &append, .flip = HEADER + 1999, .validity = UNDO_DAMAGED},
    {"second entry", &partial, .flip = HEADER + ENTRY + 8, .validity = UNDO_DAMAGED},
    {"saved block", &partial, .flip = 65536, .validity = UNDO_DAMAGED},
    {"a hole is not summed", &partial, .flip = 65536 + BLOCK, .validity = UNDO_VALID},
    {"extension", &even_3, .flip = HEADER + 24, .validity = UNDO_DAMAGED},
    {"name", &even_3, .flip = HEADER + EXTENSION, .validity = UNDO_DAMAGED},
    {"endless name", &even_3, .field = {HEADER + 48, 8, UINT64_MAX}, .validity = UNDO_DAMAGED},
    {"cut in the name", &even_3, .length = HEADER + EXTENSION + 1, .validity = UNDO_CUT_SHORT},
    {"kind 4 in version 3", &even_3, .field = {20, 4, 4}, .validity = UNDO_DAMAGED},
    {"cut in the header", &even, .length = HEADER - 1, .validity = UNDO_CUT_SHORT},
    {"a byte short", &even, .length = 4096 + 2999, .validity = UNDO_CUT_SHORT},
    {"a byte long", &even, .length = 4096 + 3001, .validity = UNDO_DAMAGED},
};

static void check_damage(const void *data)
{
    const struct damage_row *row = data;
    const size_t size = encode(row->write);
    put(row->field.offset, row->field.size, row->field.value);
    seal_header();
    if (row->flip != 0)
        copy[row->flip] ^= 1;
    AUTO_CLOSE int fd = file_of(copy, row->length != 0 ? row->length : size);
    struct undo_header header;
    assert_int_equal(validity_of(fd, &header), row->validity);
}

int main(void)
{
    const struct table tables[] = {
        TABLE(overwrites, check_verdict),
        TABLE(appends, check_verdict),
        TABLE(partials, check_verdict),
        TABLE(damage, check_damage),
    };
    return run_tables("undo", tables, COUNT_OF(tables));
}
