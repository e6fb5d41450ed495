#include "journal/binding.h"

#include "base/fd.h"
#include "base/signals.h"
#include "fs/copy.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

struct binding binding_of(int fd, const struct node *node)
{
    long generation = 0; /* the call is declared with a long, and stores an int */
    uint32_t low = 0;
    if (fd >= 0 && RETRY(ioctl(fd, FS_IOC_GETVERSION, &generation)) == 0)
        memcpy(&low, &generation, sizeof low);
    return (struct binding){node->inode, (uint64_t)node->born.tv_sec, (uint32_t)node->born.tv_nsec,
                            low};
}

struct binding binding_if_lasting(const struct node *node, const struct abilities *can)
{
    return can->unstable_inodes ? (struct binding){0} : binding_of(-1, node);
}

bool binding_matches(struct binding recorded, struct binding actual)
{
    return recorded.inode == actual.inode &&
           (recorded.generation == 0 || actual.generation == 0 ||
            recorded.generation == actual.generation) &&
           (recorded.born_seconds == 0 || actual.born_seconds == 0 ||
            (recorded.born_seconds == actual.born_seconds &&
             recorded.born_nanoseconds == actual.born_nanoseconds));
}

bool binding_holds(struct binding recorded, const struct node *node, const struct abilities *can)
{
    return recorded.inode == 0 ? can->unstable_inodes
                               : binding_matches(recorded, binding_of(-1, node));
}

static struct stamp stamp_of(const struct node *node, const struct abilities *can,
                             uint64_t checksum)
{
    return (struct stamp){binding_if_lasting(node, can),
                          node->size,
                          node->modified,
                          checksum,
                          node->mode,
                          node->uid,
                          node->gid};
}

static uint64_t text_checksum(const char *text)
{
    return XXH3_64bits(text, strlen(text));
}

struct stamp stamp_of_link(const struct node *node, const struct abilities *can, const char *text)
{
    return stamp_of(node, can, text_checksum(text));
}

int stamp_take(struct stamp *stamp, const struct node *node, const struct abilities *can,
               int reader)
{
    *stamp = stamp_of(node, can, 0);
    return reader < 0 ? 0 : content_checksum(reader, 0, node->size, &stamp->checksum);
}

int stamp_matches(const struct stamp *stamp, const struct node *node, int reader)
{
    if (stamp->size != node->size || (stamp->mode != 0 && ((stamp->mode ^ node->mode) & S_IFMT)))
        return false;
    /* tar keeps only whole seconds. */
    if (stamp->checksum == 0 || reader < 0)
        return stamp->modified.tv_sec == node->modified.tv_sec &&
               (stamp->modified.tv_nsec == node->modified.tv_nsec ||
                (node->modified.tv_nsec == 0 && !stamp_is_inode(stamp, node)));
    uint64_t checksum = 0;
    return content_checksum(reader, 0, node->size, &checksum) < 0 ? -1
                                                                  : checksum == stamp->checksum;
}

int stamp_matches_at(const struct stamp *stamp, int directory, const char *name)
{
    struct node node;
    if (node_at(directory, name, &node) < 0)
        return errno == ENOENT ? false : -1;
    if (S_ISLNK(node.mode) && S_ISLNK(stamp->mode) && stamp->checksum != 0) {
        AUTO_FREE char *text = link_read(directory, name);
        return text == NULL ? -1 : text_checksum(text) == stamp->checksum;
    }
    if (!S_ISREG(node.mode))
        return stamp_matches(stamp, &node, -1);
    AUTO_CLOSE int fd = fd_open(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0);
    if (fd < 0 ? errno != EACCES : node_of(fd, &node) < 0)
        return -1;
    return stamp_matches(stamp, &node, fd);
}

bool stamp_is_inode(const struct stamp *stamp, const struct node *node)
{
    return stamp->binding.inode != 0 && binding_matches(stamp->binding, binding_of(-1, node));
}
