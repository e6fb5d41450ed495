#include "access/protections.h"

#include "base/fd.h"

static unsigned read_level(const char *path, bool *unknown)
{
    char digit[2];
    if (read_small_file(path, digit, sizeof digit) == 0)
        return (unsigned)(digit[0] - '0');
    *unknown = true;
    return 0;
}

struct protections protections_read(void)
{
    struct protections levels = {0};
    levels.symlinks = read_level("/proc/sys/fs/protected_symlinks", &levels.unknown);
    levels.regular = read_level("/proc/sys/fs/protected_regular", &levels.unknown);
    levels.fifos = read_level("/proc/sys/fs/protected_fifos", &levels.unknown);
    return levels;
}
