#include "fs/space.h"

#include "base/signals.h"

#include <linux/magic.h>
#include <stdint.h>
#include <sys/param.h>
#include <sys/vfs.h>

/*
 * ext4 counts as free a further reserve that not even root may take. It is 2% of the device, up to
 * 4096 blocks. f_blocks leaves out the journal, so 4% of that is taken for it here.
 */
static bool has_root_reserve(const struct statfs *facts)
{
    return (uint32_t)facts->f_type == EXT4_SUPER_MAGIC &&
           facts->f_bfree > MIN(facts->f_blocks / 25, 4096);
}

int free_space_of(int fd, struct free_space *space)
{
    struct statfs facts;
    if (RETRY(fstatfs(fd, &facts)) < 0)
        return -1;
    *space = (struct free_space){
        .blocks = facts.f_blocks == 0 || facts.f_bavail > 0,
        .reserved_blocks = has_root_reserve(&facts),
        .inodes = facts.f_files == 0 ? UINT64_MAX : facts.f_ffree,
    };
    return 0;
}
