/*
 * set-undo-field COPY [OFFSET WIDTH VALUE]...
 *
 * Stores numbers in the header of an undo copy and makes its checksum right again. It knows the
 * format from docs/undo-format.md, and shares no code with safewrite.
 */
#include <endian.h>
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    HEADER_CHECKSUM = 112,
    HEADER_SIZE = 120
};

static void store(unsigned char *header, size_t offset, size_t width, uint64_t value)
{
    if (width > sizeof value || offset > HEADER_SIZE - width)
        errx(EXIT_FAILURE, "no such field");
    const uint64_t little = htole64(value);
    memcpy(header + offset, &little, width);
}

int main(int argc, char **argv)
{
    if (argc % 3 != 2)
        errx(EXIT_FAILURE, "usage: set-undo-field COPY [OFFSET WIDTH VALUE]...");
    unsigned char header[HEADER_SIZE];
    const int fd = open(argv[1], O_RDWR | O_CLOEXEC);
    if (fd < 0 || pread(fd, header, sizeof header, 0) != HEADER_SIZE)
        err(EXIT_FAILURE, "%s", argv[1]);

    for (int i = 2; i < argc; i += 3)
        store(header, strtoul(argv[i], NULL, 0), strtoul(argv[i + 1], NULL, 0),
              strtoull(argv[i + 2], NULL, 0));
    store(header, HEADER_CHECKSUM, sizeof(uint64_t), XXH3_64bits(header, HEADER_CHECKSUM));
    if (pwrite(fd, header, sizeof header, 0) != HEADER_SIZE || close(fd) < 0)
        err(EXIT_FAILURE, "%s", argv[1]);
    return EXIT_SUCCESS;
}
