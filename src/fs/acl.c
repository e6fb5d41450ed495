#include "fs/acl.h"

#include "base/fd.h"
#include "base/signals.h"

#include <endian.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <linux/posix_acl_xattr.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

typedef struct posix_acl_xattr_header stored_header;
typedef struct posix_acl_xattr_entry stored_entry;

struct acl acl_decode(const void *value, size_t size)
{
    struct acl acl = {0};
    if (size > sizeof(stored_header)) {
        acl.count = (size - sizeof(stored_header)) / sizeof(stored_entry);
        acl.entries = resize(NULL, acl.count, sizeof *acl.entries);
    }
    for (size_t i = 0; i < acl.count; i++) {
        stored_entry stored;
        memcpy(&stored, (const char *)value + sizeof(stored_header) + i * sizeof stored,
               sizeof stored);
        acl.entries[i] =
            (struct acl_entry){le16toh(stored.e_tag), le16toh(stored.e_perm), le32toh(stored.e_id)};
    }
    return acl;
}

/* An O_PATH descriptor is reached through /proc or, failing that, opened if it is a directory. */
ssize_t attribute_read(int fd, const char *attribute, void *value, size_t size)
{
    ssize_t length = RETRY(fgetxattr(fd, attribute, value, size));
    if (length >= 0 || errno != EBADF)
        return length;
    length = RETRY(getxattr(fd_path(fd).text, attribute, value, size));
    if (length >= 0 || errno != ENOENT)
        return length;
    AUTO_CLOSE int directory = fd_open(fd, ".", O_RDONLY | O_DIRECTORY, 0);
    return directory < 0 ? -1 : RETRY(fgetxattr(directory, attribute, value, size));
}

struct acl acl_read(int fd, const char *attribute)
{
    /* The kernel allocates and clears as much as it is offered, so start small. */
    for (size_t size = 256;; size = XATTR_SIZE_MAX) {
        AUTO_FREE char *value = resize(NULL, size, 1);
        const ssize_t length = attribute_read(fd, attribute, value, size);
        if (length >= 0)
            return acl_decode(value, (size_t)length);
        if (errno != ERANGE || size == XATTR_SIZE_MAX)
            return (struct acl){.unreadable = errno != ENODATA && errno != EOPNOTSUPP,
                                .unsupported = errno == EOPNOTSUPP};
    }
}

int acl_write(int fd, const struct acl *acl)
{
    if (acl->count == 0)
        return RETRY(fremovexattr(fd, ACL_ACCESS_ATTRIBUTE));

    const stored_header header = {htole32(POSIX_ACL_XATTR_VERSION)};
    const size_t size = sizeof header + acl->count * sizeof(stored_entry);
    AUTO_FREE char *value = resize(NULL, size, 1);
    char *end = mempcpy(value, &header, sizeof header);
    for (size_t i = 0; i < acl->count; i++) {
        const struct acl_entry *entry = &acl->entries[i];
        const stored_entry stored = {htole16(entry->tag), htole16(entry->rights),
                                     htole32(entry->id)};
        end = mempcpy(end, &stored, sizeof stored);
    }
    return RETRY(fsetxattr(fd, ACL_ACCESS_ATTRIBUTE, value, size, 0));
}

struct acl acl_copy(const struct acl *acl)
{
    struct acl copy = *acl;
    copy.entries =
        acl->count > 0 ? copy_bytes(acl->entries, acl->count * sizeof *acl->entries) : NULL;
    return copy;
}

bool acl_equal(const struct acl *a, const struct acl *b)
{
    return !a->unreadable && !b->unreadable && a->count == b->count &&
           (a->count == 0 || memcmp(a->entries, b->entries, a->count * sizeof *a->entries) == 0);
}

void acl_release(struct acl *acl)
{
    free(acl->entries);
    *acl = (struct acl){0};
}

/* Where in the mode an entry shows, or -1. The mask, if there is one, stands in for the group. */
static int mode_shift(const struct acl *acl, const struct acl_entry *entry)
{
    const bool has_mask = acl->count > 3;
    if (entry->tag == ACL_USER_OBJ)
        return 6;
    if (entry->tag == (has_mask ? ACL_MASK : ACL_GROUP_OBJ))
        return 3;
    return entry->tag == ACL_OTHER ? 0 : -1;
}

mode_t acl_mode(const struct acl *acl)
{
    mode_t mode = 0;
    for (size_t i = 0; i < acl->count; i++) {
        const int shift = mode_shift(acl, &acl->entries[i]);
        if (shift >= 0)
            mode |= (mode_t)acl->entries[i].rights << shift;
    }
    return mode;
}

void acl_set_mode(struct acl *acl, mode_t mode)
{
    for (size_t i = 0; i < acl->count; i++) {
        const int shift = mode_shift(acl, &acl->entries[i]);
        if (shift >= 0)
            acl->entries[i].rights = (mode >> shift) & S_IRWXO;
    }
}
