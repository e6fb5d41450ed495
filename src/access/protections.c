#include "access/protections.h"

#include "base/fd.h"

static unsigned read_level(const char *path)
{
    char digit[2];
    return read_small_file(path, digit, sizeof digit) == 0 ? (unsigned)(digit[0] - '0') : 0;
}

struct protections protections_read(void)
{
    return (struct protections){
        .symlinks = read_level("/proc/sys/fs/protected_symlinks"),
        .regular = read_level("/proc/sys/fs/protected_regular"),
        .fifos = read_level("/proc/sys/fs/protected_fifos"),
    };
}
