#include "check/program.h"

#include "base/fd.h"
#include "base/text.h"

#include <elf.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum {
    START_SIZE = 256, /* as much as the kernel reads */
    LARGEST_TABLE = 64 * 1024,
};

static struct program flawed(const char *flaw)
{
    return (struct program){.kind = PROGRAM_NONE, .flaw = flaw};
}

static struct program read_script(const char *start)
{
    const char *name = start + 2 + strspn(start + 2, " \t");
    const size_t length = strcspn(name, " \t\n");
    if (length == 0)
        return flawed("has a #! line that names no interpreter");
    if (name + length == start + START_SIZE)
        return flawed("has a #! line that is too long");
    const char *end = strchrnul(name, '\n');
    while (end[-1] == ' ' || end[-1] == '\t')
        end--;
    return (struct program){
        .kind = PROGRAM_SCRIPT,
        .interpreter = text_format("%.*s", (int)length, name),
        .carriage_return = end[-1] == '\r' || memchr(name, '\r', length) != NULL,
    };
}

/* An image may be for a machine with another width and byte order. */
struct layout {
    bool wide, big_endian;
};

static uint64_t number_at(struct layout layout, const char *bytes, size_t size)
{
    uint64_t number = 0;
    for (size_t i = 0; i < size; i++)
        number = number << CHAR_BIT | (unsigned char)bytes[layout.big_endian ? i : size - 1 - i];
    return number;
}

#define FIELD_AS(layout, bytes, type, field) \
    number_at(layout, (bytes) + offsetof(type, field), sizeof((type){0}.field))
#define FIELD(layout, bytes, type, field)                         \
    ((layout).wide ? FIELD_AS(layout, bytes, Elf64_##type, field) \
                   : FIELD_AS(layout, bytes, Elf32_##type, field))

/* Or NULL. */
static char *read_part(int fd, uint64_t offset, uint64_t size, size_t largest)
{
    if (size == 0 || size > largest || offset > (uint64_t)INT64_MAX - largest)
        return NULL;
    AUTO_FREE char *part = resize(NULL, (size_t)size, 1);
    return fd_read_exactly(fd, part, (size_t)size, (off_t)offset) == 0 ? TAKE(part) : NULL;
}

static struct program read_elf(int fd, const char *header)
{
    static const char damaged[] = "is a damaged ELF file";
    const struct layout layout = {header[EI_CLASS] == ELFCLASS64, header[EI_DATA] == ELFDATA2MSB};
    const uint64_t type = FIELD(layout, header, Ehdr, e_type);
    if (type != ET_EXEC && type != ET_DYN)
        return flawed("is an ELF file, but not a program");

    const size_t entry_size = layout.wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
    const size_t count = (size_t)FIELD(layout, header, Ehdr, e_phnum);
    AUTO_FREE char *table =
        read_part(fd, FIELD(layout, header, Ehdr, e_phoff), count * entry_size, LARGEST_TABLE);
    if (table == NULL || FIELD(layout, header, Ehdr, e_phentsize) != entry_size)
        return flawed(damaged);
    for (const char *entry = table; entry < table + count * entry_size; entry += entry_size) {
        if (FIELD(layout, entry, Phdr, p_type) != PT_INTERP)
            continue;
        const uint64_t size = FIELD(layout, entry, Phdr, p_filesz);
        AUTO_FREE char *path = read_part(fd, FIELD(layout, entry, Phdr, p_offset), size, PATH_MAX);
        if (path == NULL || size < 2 || path[size - 1] != '\0')
            return flawed(damaged);
        return (struct program){.kind = PROGRAM_ELF, .interpreter = TAKE(path)};
    }
    return (struct program){.kind = PROGRAM_ELF};
}

struct program program_read(int fd)
{
    char start[START_SIZE + 1] = {0};
    if (fd < 0 || fd_read_at(fd, start, START_SIZE, 0) < 0)
        return (struct program){.kind = PROGRAM_UNREADABLE};
    if (text_starts_with(start, "#!"))
        return read_script(start);
    if (text_starts_with(start, ELFMAG))
        return read_elf(fd, start);
    if (text_starts_with(start, BYTE_ORDER_MARK "#!"))
        return flawed("has a byte order mark before its #!");
    if (text_starts_with(start, "\xff\xfe#") || memcmp(start, "\xfe\xff\0#", 4) == 0)
        return flawed("is in UTF-16, which hides its #!");
    return flawed("does not start with #!, and is no ELF program");
}

void program_release(struct program *program)
{
    free(program->interpreter);
    *program = (struct program){0};
}
