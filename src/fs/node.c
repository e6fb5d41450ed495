#include "fs/node.h"

#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "fs/mountinfo.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum {
    STAT_FLAGS = AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT
};

static struct timespec to_timespec(struct statx_timestamp time)
{
    return (struct timespec){.tv_sec = time.tv_sec, .tv_nsec = (long)time.tv_nsec};
}

/* A raw system call: where the kernel lacks statx, glibc emulates it and reports no inode flags. */
static int node_from_statx(int directory, const char *name, int flags, struct node *node)
{
    struct statx facts = {0};
    const unsigned wanted = STATX_BASIC_STATS | STATX_BTIME | STATX_MNT_ID;
    if (RETRY(syscall(SYS_statx, directory, name, STAT_FLAGS | flags, wanted, &facts)) < 0)
        return -1;
    *node = (struct node){
        .mode = facts.stx_mode,
        .uid = facts.stx_uid,
        .gid = facts.stx_gid,
        .links = facts.stx_nlink,
        .device = makedev(facts.stx_dev_major, facts.stx_dev_minor),
        .inode = facts.stx_ino,
        .size = (off_t)facts.stx_size,
        .allocated = (off_t)facts.stx_blocks * S_BLKSIZE,
        .modified = to_timespec(facts.stx_mtime),
        .changed = to_timespec(facts.stx_ctime),
        .mount_id = facts.stx_mask & STATX_MNT_ID ? facts.stx_mnt_id : 0,
        .immutable = facts.stx_attributes & STATX_ATTR_IMMUTABLE,
        .append_only = facts.stx_attributes & STATX_ATTR_APPEND,
        .encrypted = facts.stx_attributes & STATX_ATTR_ENCRYPTED,
    };
    if (facts.stx_mask & STATX_BTIME)
        node->born = to_timespec(facts.stx_btime);
    return 0;
}

/* Without statx the flags take an ioctl, and so an open file. */
static void add_inode_flags(int object, struct node *node)
{
    const int how = O_RDONLY | O_NONBLOCK;
    AUTO_CLOSE int fd = S_ISDIR(node->mode) ? fd_open(object, ".", how, 0)
                                            : fd_open(AT_FDCWD, fd_path(object).text, how, 0);
    node->flags_unknown = fd < 0;
    int flags = 0;
    if (fd >= 0 && RETRY(ioctl(fd, FS_IOC_GETFLAGS, &flags)) == 0) {
        node->immutable = flags & FS_IMMUTABLE_FL;
        node->append_only = flags & FS_APPEND_FL;
        node->encrypted = flags & FS_ENCRYPT_FL;
    }
}

static int node_from_fstatat(int directory, const char *name, struct node *node)
{
    struct stat facts;
    if (RETRY(fstatat(directory, name, &facts, STAT_FLAGS)) < 0)
        return -1;
    *node = (struct node){
        .mode = facts.st_mode,
        .uid = facts.st_uid,
        .gid = facts.st_gid,
        .links = facts.st_nlink,
        .device = facts.st_dev,
        .inode = facts.st_ino,
        .size = facts.st_size,
        .allocated = facts.st_blocks * S_BLKSIZE,
        .modified = facts.st_mtim,
        .changed = facts.st_ctim,
    };
    /* Only for a descriptor: a name might be a FIFO or a device by the time it is opened. */
    if (name[0] == '\0' && (S_ISREG(node->mode) || S_ISDIR(node->mode)))
        add_inode_flags(directory, node);
    return 0;
}

/* Many file systems have no handles, and containers often refuse the call. */
static uint64_t mount_id_from_handle(int fd)
{
    AUTO_FREE struct file_handle *handle = resize(NULL, sizeof *handle + MAX_HANDLE_SZ, 1);
    handle->handle_bytes = MAX_HANDLE_SZ;
    int id = 0;
    return RETRY(name_to_handle_at(fd, "", handle, &id, AT_EMPTY_PATH)) == 0 ? (uint64_t)id : 0;
}

/* Before Linux 5.8, statx does not tell which mount a descriptor is on. */
static uint64_t mount_id_of(int fd)
{
    char info[256];
    const char *line = fd_read_info(fd, info, sizeof info) < 0 ? NULL : strstr(info, "mnt_id:");
    return line != NULL ? strtoull(line + strlen("mnt_id:"), NULL, 10) : mount_id_from_handle(fd);
}

static int stat_node(int directory, const char *name, int flags, struct node *node)
{
    if (node_from_statx(directory, name, flags, node) < 0 &&
        ((errno != ENOSYS && errno != EPERM) || node_from_fstatat(directory, name, node) < 0))
        return -1;
    if (node->mount_id == 0 && name[0] == '\0')
        node->mount_id = mount_id_of(directory);
    return 0;
}

int node_at(int directory, const char *name, struct node *node)
{
    return stat_node(directory, name, 0, node);
}

/* A remote server may answer ENOENT or ESTALE for an unlinked file, so fall back to the cache. */
int node_of(int fd, struct node *node)
{
    if (stat_node(fd, "", AT_STATX_FORCE_SYNC, node) == 0)
        return 0;
    return errno == ENOENT || errno == ESTALE ? stat_node(fd, "", 0, node) : -1;
}

bool node_same(const struct node *a, const struct node *b)
{
    return a->device == b->device && a->inode == b->inode;
}

int node_order(const struct node *a, const struct node *b)
{
    if (a->device != b->device)
        return a->device < b->device ? -1 : 1;
    return (a->inode > b->inode) - (a->inode < b->inode);
}

struct attributes attributes_of(const struct node *node)
{
    return (struct attributes){node->mode & ALLPERMS, node->uid, node->gid};
}

bool attributes_equal(struct attributes a, struct attributes b)
{
    return a.mode == b.mode && a.uid == b.uid && a.gid == b.gid;
}

bool node_crosses_mount(const struct node *a, const struct node *b)
{
    return a->mount_id != 0 && b->mount_id != 0 && a->mount_id != b->mount_id;
}

bool node_same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

bool node_untouched(const struct node *before, const struct node *after)
{
    return node_same(before, after) && before->size == after->size &&
           node_same_time(before->modified, after->modified) &&
           node_same_time(before->changed, after->changed);
}

int node_is_named(int fd, int directory, const char *name)
{
    struct node held;
    struct node named;
    if (node_of(fd, &held) < 0 || node_at(directory, name, &named) < 0)
        return -1;
    return node_same(&held, &named);
}

const char *node_type_text(mode_t mode)
{
    return S_ISREG(mode)    ? "regular file"
           : S_ISDIR(mode)  ? "directory"
           : S_ISLNK(mode)  ? "symbolic link"
           : S_ISFIFO(mode) ? "FIFO"
           : S_ISSOCK(mode) ? "socket"
                            : "device";
}

static enum mount_kind kind_of(uint32_t magic)
{
    enum {
        CONFIGFS_MAGIC = 0x62656570,
        FUSE_MAGIC = 0x65735546
    };
    switch (magic) {
    case PROC_SUPER_MAGIC:
        return MOUNT_PROC;
    case SYSFS_MAGIC:
    case CGROUP_SUPER_MAGIC:
    case CGROUP2_SUPER_MAGIC:
    case CONFIGFS_MAGIC:
    case DEBUGFS_MAGIC:
    case TRACEFS_MAGIC:
    case SECURITYFS_MAGIC:
    case SELINUX_MAGIC:
    case BINFMTFS_MAGIC:
    case EFIVARFS_MAGIC:
    case RDTGROUP_SUPER_MAGIC:
    case 0x65735543: /* fusectl */
    case 0x6e667364: /* nfsd */
        return MOUNT_KERNEL;
    case NFS_SUPER_MAGIC:
    case 0xff534d42: /* CIFS */
    case 0xfe534d42: /* SMB2 */
    case 0x0bd00bd0: /* Lustre */
    case 0x786f4256: /* VirtualBox */
    case 0x00c36400: /* Ceph */
    case 0x47504653: /* GPFS */
    case 0x19830326: /* BeeGFS */
    case 0x20030528: /* OrangeFS */
    case 0x7c7c6673: /* Parallels */
    case 0xbacbacbc: /* VMware */
    case CODA_SUPER_MAGIC:
    case AFS_SUPER_MAGIC:
    case AFS_FS_MAGIC:
    case V9FS_MAGIC: /* gVisor too */
    case FUSE_MAGIC:
        return MOUNT_REMOTE;
    default:
        return MOUNT_LOCAL;
    }
}

/*
 * statfs(2) on 9p returns the magic number of the server's disk, so only the mount table tells. To
 * save time, it is read only for a file with an anonymous device and no birth time.
 */
static bool is_on_9p(int fd)
{
    struct node node;
    if (node_at(fd, "", &node) < 0 || major(node.device) != 0 || node.born.tv_sec != 0)
        return false;
    AUTO_FREE char *device = text_format("0:%u", minor(node.device));
    AUTO(mountinfo_close) struct mountinfo table = mountinfo_open(AT_FDCWD, "/proc/self/mountinfo");
    while (mountinfo_next(&table))
        if (strcmp(table.device, device) == 0)
            return strcmp(table.type, "9p") == 0;
    return false;
}

int mount_of(int fd, struct mount *mount)
{
    struct statfs facts;
    if (RETRY(fstatfs(fd, &facts)) < 0)
        return -1;
    if (kind_of((uint32_t)facts.f_type) == MOUNT_LOCAL && is_on_9p(fd))
        facts.f_type = V9FS_MAGIC;
    *mount = (struct mount){
        .kind = kind_of((uint32_t)facts.f_type),
        .type = (uint32_t)facts.f_type,
        .read_only = facts.f_flags & ST_RDONLY,
        .no_exec = facts.f_flags & ST_NOEXEC,
        .no_dev = facts.f_flags & ST_NODEV,
        .no_follow = facts.f_flags & ST_NOSYMFOLLOW,
    };
    return 0;
}
