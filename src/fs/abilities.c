#include "fs/abilities.h"

#include "base/signals.h"
#include "fs/mountinfo.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/statfs.h>

enum {
    TYPE_EXFAT = 0x2011bab0,
    TYPE_ZFS = 0x2fc12fc1,
};
static const uint32_t type_cifs = 0xff534d42, type_smb2 = 0xfe534d42;

static bool is_smb(const struct mount *mount)
{
    return mount->type == type_cifs || mount->type == type_smb2;
}

static bool has_option(const char *options, const char *wanted)
{
    const size_t length = strlen(wanted);
    for (const char *at = options; at != NULL; at = strchr(at, ',')) {
        at += *at == ',';
        if (strncmp(at, wanted, length) == 0 && (at[length] == ',' || at[length] == '\0'))
            return true;
    }
    return false;
}

/* Empty if they are unknown. */
static char *options_of(const struct object *object)
{
    AUTO(mountinfo_close) struct mountinfo table = mountinfo_open(AT_FDCWD, "/proc/self/mountinfo");
    return copy_string(mountinfo_find(&table, object->node.mount_id) ? table.file_system_options
                                                                     : "");
}

struct abilities abilities_of(const struct object *object)
{
    const struct mount *mount = &object->mount;
    struct abilities can = {.remote = mount->kind == MOUNT_REMOTE};
    if (mount->type == MSDOS_SUPER_MAGIC || mount->type == TYPE_EXFAT) {
        can.unstable_inodes = can.no_modes = true;
    } else if (mount->type == TMPFS_MAGIC || mount->type == RAMFS_MAGIC) {
        can.in_memory = true;
    } else if (mount->type == OVERLAYFS_SUPER_MAGIC) {
        AUTO_FREE char *options = options_of(object);
        can.ignores_syncs =
            has_option(options, "volatile") || has_option(options, "fsync=volatile");
    } else if (mount->type == NFS_SUPER_MAGIC) {
        AUTO_FREE char *options = options_of(object);
        can.local_locks = has_option(options, "nolock") || has_option(options, "local_lock=all") ||
                          has_option(options, "local_lock=posix");
        can.one_lock_table = can.delegations = true;
    } else if (is_smb(mount)) {
        AUTO_FREE char *options = options_of(object);
        can.local_locks = has_option(options, "nobrl");
        can.one_lock_table = can.mandatory_locks = !can.local_locks;
        can.unstable_inodes = !has_option(options, "serverino");
        can.unsteady_times = can.delegations = true;
    } else if (is_opaque(mount)) {
        can.unstable_inodes = can.local_locks = true; /* the server may do better, and cannot say */
        can.deaf_flock = can.locks_by_name = true;
    }
    return can;
}

bool is_opaque(const struct mount *mount)
{
    return mount->kind == MOUNT_REMOTE && mount->type != NFS_SUPER_MAGIC && !is_smb(mount);
}

/* Other file systems may derive this id from a device number, which changes. */
uint64_t volume_of(int fd)
{
    struct statfs facts;
    uint64_t id = 0;
    if (RETRY(fstatfs(fd, &facts)) == 0 &&
        ((uint32_t)facts.f_type == BTRFS_SUPER_MAGIC || facts.f_type == TYPE_ZFS))
        memcpy(&id, &facts.f_fsid, sizeof id);
    return id;
}

bool may_impose_identity(const struct abilities *can)
{
    return can->remote || can->no_modes;
}

/* When somebody has the file open, the client removes it first and renames afterwards. */
bool rename_has_gap(const struct mount *mount)
{
    return is_smb(mount);
}
