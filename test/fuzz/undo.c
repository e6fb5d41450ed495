/*
 * The undo copy's parser, and the judgement and restoration that trust it.
 *
 * An input is two bytes of length, that much of a target file, and a copy. Each is tried as it is,
 * again with its checksums made right, or no mutation would get past them, and as the file's mark.
 */
#include "base/fd.h"
#include "fs/identity.h"
#include "journal/restore.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/xattr.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    VERSION = 16,
    KIND = 20,
    SEED = 88,
    BODY_CHECKSUM = 104,
    HEADER_CHECKSUM = 112,
    HEADER_SIZE = 120,
    NAME_LENGTH = 168,
    NAME = 176,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool holds)
{
    if (!holds)
        abort();
}

static int file_of(const void *bytes, size_t size)
{
    const int fd = memfd_create("fuzz", MFD_CLOEXEC);
    require(fd >= 0 && fd_write_at(fd, bytes, size, 0) == 0);
    return fd;
}

/* Returns whether the copy is valid. If so, it must be able to give the old content back. */
static bool replay(const uint8_t *content, size_t content_size, const uint8_t *bytes, size_t size)
{
    AUTO_CLOSE int copy = file_of(bytes, size);
    struct undo_header header;
    AUTO_FREE char *name = NULL;
    int validity = undo_read_header(copy, &header, &name);
    if (validity == UNDO_VALID)
        validity = undo_check_body(copy, &header);
    require(validity >= 0);
    if (validity != UNDO_VALID)
        return false;

    AUTO_CLOSE int fd = file_of(content, content_size);
    const int verdict = undo_judge(copy, &header, fd);
    require(verdict >= 0);
    if (verdict == FILE_IS_MIXED ||
        (header.kind == UNDO_OVERWRITE && undo_can_restore(copy, &header, fd) > 0)) {
        const struct undo_copy found = {copy, .header = header};
        require(restore_content(&(struct syncer){.off = true}, &found, fd, fd) == 0);
        const int restored = undo_judge(copy, &header, fd);
        require(restored == FILE_IS_OLD ||
                (restored == FILE_IS_NEW && header.old_size == header.new_size));
    }
    return true;
}

static void seal(uint8_t *copy, size_t at, const uint8_t *bytes, size_t size)
{
    const uint64_t checksum = htole64(XXH3_64bits(bytes, size));
    memcpy(copy + at, &checksum, sizeof checksum);
}

static uint64_t number_at(const uint8_t *copy, size_t at)
{
    uint64_t number = 0;
    memcpy(&number, copy + at, sizeof number);
    return le64toh(number);
}

/* Returns where the body starts. */
static size_t seal_extension(uint8_t *copy, size_t size)
{
    if (copy[VERSION] != 3 || size < NAME || number_at(copy, NAME_LENGTH) > size - NAME)
        return HEADER_SIZE;
    const size_t end = NAME + (size_t)number_at(copy, NAME_LENGTH);
    const size_t start = HEADER_SIZE + sizeof(uint64_t);
    const uint64_t checksum =
        htole64(XXH3_64bits_withSeed(copy + start, end - start, number_at(copy, SEED)));
    memcpy(copy + HEADER_SIZE, &checksum, sizeof checksum);
    return end;
}

/* Any writer of a file can give it a mark of their choice. */
static void try_as_mark(const uint8_t *content, size_t content_size, const uint8_t *bytes,
                        size_t size)
{
    AUTO_CLOSE int fd = file_of(content, content_size);
    AUTO(mark_release) struct mark mark = {0};
    if (fsetxattr(fd, MARK_ATTRIBUTE, bytes, size, 0) == 0 && mark_read(fd, &mark) == 0)
        require(mark_shows_whole(&mark, fd) >= 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const size_t content_size = size < 2 ? 0 : (size_t)(data[0] | data[1] << 8);
    if (size < 2 + content_size)
        return 0;
    const uint8_t *content = data + 2;
    const uint8_t *copy = content + content_size;
    const size_t copy_size = size - 2 - content_size;

    try_as_mark(content, content_size, copy, copy_size);
    const bool valid = replay(content, content_size, copy, copy_size);
    if (copy_size < HEADER_SIZE)
        return 0;
    AUTO_FREE uint8_t *sealed = copy_bytes(copy, copy_size);
    const size_t body = seal_extension(sealed, copy_size);
    if (sealed[VERSION] != 3 || sealed[KIND] == UNDO_APPEND)
        seal(sealed, BODY_CHECKSUM, sealed + body, copy_size - body);
    seal(sealed, HEADER_CHECKSUM, sealed, HEADER_CHECKSUM);
    if (memcmp(sealed, copy, copy_size) != 0) {
        require(!valid);
        (void)replay(content, content_size, sealed, copy_size);
    }
    return 0;
}
