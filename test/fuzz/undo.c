/*
 * The undo copy's parser, and the judgement and restoration that trust it.
 *
 * An input is two bytes of length, that much of a target file, and a copy. Each is tried as it is,
 * and again with its checksums made right, or no mutation would get past them.
 */
#include "base/fd.h"
#include "journal/restore.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    BODY_CHECKSUM = 104,
    HEADER_CHECKSUM = 112,
    HEADER_SIZE = 120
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
    int validity = undo_read_header(copy, &header);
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
        require(restore_content(copy, &header, fd, fd) == 0);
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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const size_t content_size = size < 2 ? 0 : (size_t)(data[0] | data[1] << 8);
    if (size < 2 + content_size)
        return 0;
    const uint8_t *content = data + 2;
    const uint8_t *copy = content + content_size;
    const size_t copy_size = size - 2 - content_size;

    const bool valid = replay(content, content_size, copy, copy_size);
    if (copy_size < HEADER_SIZE)
        return 0;
    AUTO_FREE uint8_t *sealed = copy_bytes(copy, copy_size);
    seal(sealed, BODY_CHECKSUM, sealed + HEADER_SIZE, copy_size - HEADER_SIZE);
    seal(sealed, HEADER_CHECKSUM, sealed, HEADER_CHECKSUM);
    if (memcmp(sealed, copy, copy_size) != 0) {
        require(!valid);
        (void)replay(content, content_size, sealed, copy_size);
    }
    return 0;
}
