#include "access/protections.h"

#include "base/fd.h"
#include "fs/node.h"

#include <errno.h>
#include <fcntl.h>

static unsigned read_level(const char *path, unsigned assumed, bool *unknown)
{
    char digit[2];
    if (read_small_file(path, digit, sizeof digit) == 0)
        return (unsigned)(digit[0] - '0');
    struct node oldest;
    if (errno == ENOENT && node_at(AT_FDCWD, "/proc/sys/fs/protected_symlinks", &oldest) == 0)
        return 0; /* a kernel from before this setting */
    *unknown = true;
    return assumed;
}

static struct protections read_levels(unsigned assumed)
{
    struct protections levels = {0};
    levels.symlinks = read_level("/proc/sys/fs/protected_symlinks", assumed, &levels.unknown);
    levels.regular = read_level("/proc/sys/fs/protected_regular", assumed, &levels.unknown);
    levels.fifos = read_level("/proc/sys/fs/protected_fifos", assumed, &levels.unknown);
    return levels;
}

struct protections protections_read(void)
{
    return read_levels(0);
}

struct protections protections_for_writing(void)
{
    return read_levels(1);
}
