#include "journal/mark.h"

#include "base/bytes.h"
#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "fs/copy.h"
#include "fs/identity.h"

#include <endian.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
    VERSION = 1
};

/* Little-endian, and followed by the path. */
struct stored_mark {
    uint32_t version, kind;
    uint64_t id, author, old_size, new_size, old_checksum, new_checksum;
};

int mark_read(int fd, struct mark *mark)
{
    struct {
        struct stored_mark fixed;
        char path[PATH_MAX];
    } stored;
    mark_release(mark);
    ssize_t size = RETRY(fgetxattr(fd, MARK_ATTRIBUTE, &stored, sizeof stored));
    if (size < 0 && errno == EBADF)
        size = RETRY(getxattr(fd_path(fd).text, MARK_ATTRIBUTE, &stored, sizeof stored));
    if (size < 0)
        return -1;
    const struct stored_mark *fixed = &stored.fixed;
    if ((size_t)size < sizeof *fixed || le32toh(fixed->version) != VERSION ||
        (le64toh(fixed->old_size) | le64toh(fixed->new_size)) > INT64_MAX) {
        mark->path = copy_string("");
        return 0;
    }
    *mark = (struct mark){
        .path = text_format("%.*s", (int)((size_t)size - sizeof *fixed), stored.path),
        .id = le64toh(fixed->id),
        .author = (uid_t)le64toh(fixed->author),
        .appends = le32toh(fixed->kind) == UNDO_APPEND,
        .old_size = (off_t)le64toh(fixed->old_size),
        .new_size = (off_t)le64toh(fixed->new_size),
        .old_checksum = le64toh(fixed->old_checksum),
        .new_checksum = le64toh(fixed->new_checksum),
    };
    return 0;
}

bool mark_write(int fd, const struct mark *mark)
{
    const struct stored_mark fixed = {
        .version = htole32(VERSION),
        .kind = htole32(mark->appends ? UNDO_APPEND : UNDO_OVERWRITE),
        .id = htole64(mark->id),
        .author = htole64(mark->author),
        .old_size = htole64((uint64_t)mark->old_size),
        .new_size = htole64((uint64_t)mark->new_size),
        .old_checksum = htole64(mark->old_checksum),
        .new_checksum = htole64(mark->new_checksum),
    };
    AUTO(bytes_release) struct bytes value = {0};
    bytes_add(&value, &fixed, sizeof fixed);
    bytes_add(&value, mark->path, strlen(mark->path) < PATH_MAX ? strlen(mark->path) : 0);
    return RETRY(fsetxattr(fd, MARK_ATTRIBUTE, value.data, value.size, 0)) == 0;
}

bool mark_set(int fd, const struct undo_header *header, const char *path, uid_t author)
{
    AUTO(mark_release)
    struct mark mark = {
        copy_string(path != NULL ? path : ""),
        header->id,
        author,
        header->kind == UNDO_APPEND,
        header->old_size,
        header->new_size,
        header->old_checksum,
        header->new_checksum,
    };
    return header->version == UNDO_VERSION && mark_write(fd, &mark);
}

bool mark_clear(int fd)
{
    return RETRY(fremovexattr(fd, MARK_ATTRIBUTE)) == 0;
}

bool mark_clear_at(struct location *at)
{
    if (at->fd < 0 || !mark_clear(at->fd))
        return false;
    (void)!location_refresh(at); /* or else the run takes the file for changed */
    return true;
}

/* They could set a mark of their own to have guesses at the content tested. */
static bool has_blind_writer(int fd, mode_t mode)
{
    AUTO(acl_release) struct acl acl = acl_read(fd, ACL_ACCESS_ATTRIBUTE);
    bool any = (mode & (S_IRGRP | S_IWGRP)) == S_IWGRP || (mode & (S_IROTH | S_IWOTH)) == S_IWOTH;
    for (size_t i = 0; i < acl.count; i++)
        any |=
            acl.entries[i].tag != ACL_USER_OBJ && (acl.entries[i].rights & (R_OK | W_OK)) == W_OK;
    return any;
}

/* A log may have been truncated since an append, or have grown behind a whole one. */
int mark_shows_whole(const struct mark *mark, int fd)
{
    struct node node;
    uint64_t checksum = 0;
    if (node_of(fd, &node) < 0)
        return -1;
    if (mark->id == 0 || has_blind_writer(fd, node.mode))
        return false;
    if (mark->appends) {
        if (node.size < mark->new_size || node.size <= mark->old_size)
            return node.size <= mark->old_size;
        return content_checksum(fd, mark->old_size, mark->new_size, &checksum) < 0
                   ? -1
                   : checksum == mark->new_checksum;
    }
    if (node.size != mark->old_size && node.size != mark->new_size)
        return false;
    return content_checksum(fd, 0, node.size, &checksum) < 0
               ? -1
               : checksum == mark->old_checksum || checksum == mark->new_checksum;
}

void mark_release(struct mark *mark)
{
    free(mark->path);
    *mark = (struct mark){0};
}
