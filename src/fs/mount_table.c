#include "fs/mount_table.h"

#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "fs/mountinfo.h"
#include "os/mount_calls.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct known_mount {
    struct known_mount *next;
    const struct root *root;
    uint64_t id;
    dev_t device;
    struct mount_entry entry;
};

/* Unlike the id in the table, this one is never used again. Zero before Linux 6.8. */
static uint64_t unique_id_of(int fd)
{
    struct statx facts = {0};
    if (RETRY(syscall(SYS_statx, fd, "", AT_EMPTY_PATH, WANT_UNIQUE_MOUNT_ID, &facts)) < 0)
        return 0;
    return facts.stx_mask & WANT_UNIQUE_MOUNT_ID ? facts.stx_mnt_id : 0;
}

static bool read_mountinfo(const struct root *root, uint64_t mount_id, struct mount_entry *entry)
{
    AUTO(mountinfo_close)
    struct mountinfo table = root == NULL || root_is_image(root)
                                 ? mountinfo_open(AT_FDCWD, "/proc/self/mountinfo")
                                 : mountinfo_open(root->process_fd, "mountinfo");
    if (!mountinfo_find(&table, mount_id))
        return false;
    entry->file_system_is_writable = text_starts_with(table.file_system_options, "rw");
    entry->idmapped = strstr(table.options, ",idmapped") != NULL;
    const char *inside = root_is_image(root) ? path_below(root->path, table.point) : table.point;
    entry->point = inside != NULL ? copy_string(inside) : NULL;
    return true;
}

/* Zero stands for the caller's own. */
static uint64_t namespace_of(const struct root *root)
{
    if (root == NULL || root_is_image(root))
        return 0;
    AUTO_CLOSE int fd = fd_open(root->process_fd, "ns/mnt", O_RDONLY, 0);
    uint64_t id = 0;
    return fd >= 0 && RETRY(ioctl(fd, GET_MOUNT_NAMESPACE_ID, &id)) == 0 ? id : 0;
}

static void take_map(const struct statmount_reply *reply, struct stored_map stored,
                     struct mount_ids *ids)
{
    ids->known = true;
    const char *line = reply->strings + stored.offset;
    for (uint32_t i = 0; i < stored.line_count; i++, line += strlen(line) + 1)
        id_map_add(&ids->map, line, ID_OUTER);
}

static void read_statmount(const struct root *root, uint64_t unique_id, struct mount_entry *entry)
{
    const struct mount_request request = {.size = sizeof request,
                                          .mount_id = unique_id,
                                          .wanted = WANT_BASICS | WANT_ID_MAPS,
                                          .namespace_id = namespace_of(root)};
    AUTO_FREE struct statmount_reply *reply = resize(NULL, STATMOUNT_REPLY_SIZE, 1);
    if (RETRY(syscall(CALL_STATMOUNT, &request, reply, STATMOUNT_REPLY_SIZE, 0)) < 0)
        return;
    entry->file_system_is_writable = !(reply->file_system_flags & FILE_SYSTEM_READ_ONLY);
    entry->idmapped = reply->attributes & ATTRIBUTE_IDMAPPED;
    if ((reply->given & WANT_ID_MAPS) == WANT_ID_MAPS) {
        take_map(reply, reply->uids, &entry->uids);
        take_map(reply, reply->gids, &entry->gids);
    }
}

const struct mount_entry *mount_table_find(const struct root *root, int fd, const struct node *node)
{
    static struct known_mount *known_mounts;
    const uint64_t unique_id = unique_id_of(fd);
    const uint64_t id = unique_id != 0 ? unique_id : node->mount_id;
    for (const struct known_mount *known = known_mounts; known != NULL; known = known->next)
        if (known->id == id && known->device == node->device && known->root == root)
            return &known->entry;

    const struct known_mount found = {known_mounts, root, id, node->device, {0}};
    known_mounts = copy_bytes(&found, sizeof found);
    struct mount_entry *entry = &known_mounts->entry;
    /* The table of a process in a chroot lacks the mount that holds its root. */
    if ((!read_mountinfo(root, node->mount_id, entry) || entry->idmapped) && unique_id != 0)
        read_statmount(root, unique_id, entry);
    if (entry->idmapped) {
        entry->uids.overflow = id_overflow("uid");
        entry->gids.overflow = id_overflow("gid");
    }
    return entry;
}
