#include "write/undo_store.h"

#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "fs/lock.h"
#include "write/litter.h"
#include "write/permission.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

/* A copy that could not be replayed stays while the next write, with its own, goes through. */
enum {
    SLOTS = 2
};

static char *copy_name(enum place_kind kind, unsigned slot, const struct node *file,
                       const char *path)
{
    char *name = text_format(TEMP_PREFIX "undo%s-%ju", slot > 0 ? "2" : "", (uintmax_t)file->inode);
    if (kind != PLACE_BESIDE) {
        /* A state directory serves many file systems, whose device numbers change on remount. */
        AUTO_FREE char *key =
            file->born.tv_sec != 0
                ? text_format("%jd.%09ld", (intmax_t)file->born.tv_sec, file->born.tv_nsec)
                : copy_string(path);
        text_append(&name, "-%.16s", digest_of_string(key).hex);
    }
    return name;
}

static int locate(struct undo_copy *copy, const struct place *place, const char *name)
{
    copy->path = path_join(place->path, name);
    copy->name = copy->path + strlen(copy->path) - strlen(name);
    copy->directory = RETRY(fcntl(place->fd, F_DUPFD_CLOEXEC, 0));
    return copy->directory;
}

struct undo_binding undo_binding_of(int fd, const struct node *node)
{
    long generation = 0; /* the call is declared with a long, and stores an int */
    uint32_t low = 0;
    if (RETRY(ioctl(fd, FS_IOC_GETVERSION, &generation)) == 0)
        memcpy(&low, &generation, sizeof low);
    return (struct undo_binding){node->inode, (uint64_t)node->born.tv_sec,
                                 (uint32_t)node->born.tv_nsec, low};
}

bool undo_binding_matches(struct undo_binding recorded, struct undo_binding actual)
{
    return recorded.inode == actual.inode &&
           (recorded.generation == 0 || actual.generation == 0 ||
            recorded.generation == actual.generation) &&
           (recorded.born_seconds == 0 || actual.born_seconds == 0 ||
            (recorded.born_seconds == actual.born_seconds &&
             recorded.born_nanoseconds == actual.born_nanoseconds));
}

/* Whether nobody but root and the caller could have put a file there, or changed it. */
static bool is_ours_alone(const struct user *caller, const struct node *node)
{
    return (node->uid == caller->uid || node->uid == 0) && !(node->mode & (S_IWGRP | S_IWOTH));
}

static int consider(const struct user *caller, const struct walk *walk, const struct place *place,
                    const char *name, struct undo_list *list)
{
    struct node node;
    if (node_at(place->fd, name, &node) < 0)
        return place_unusable() ? 0 : -1;
    const bool trusted =
        node.uid == caller->uid || node.uid == 0 ||
        (node.uid == walk->target.node.uid && !id_may_be_unmapped(&caller->uids, node.uid));
    if (!S_ISREG(node.mode) ||
        (!trusted && (place->kind != PLACE_BESIDE || !permission_is_fellow_writer(walk, &node))))
        return 0;

    AUTO(undo_copy_release) struct undo_copy copy = UNDO_COPY_INIT;
    copy.fd = fd_open(place->fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0);
    if (copy.fd < 0 && errno != EACCES && errno != EWOULDBLOCK)
        return place_unusable() ? 0 : -1;
    struct node opened = node;
    struct node directory;
    if ((copy.fd >= 0 && node_of(copy.fd, &opened) < 0) || node_of(place->fd, &directory) < 0)
        return -1;
    if (!node_same(&opened, &node) || opened.uid != node.uid ||
        (copy.fd >= 0 && lock_is_held(copy.fd))) {
        list->any_live = true;
        return 0;
    }

    copy.owner = node.uid;
    copy.replayable = trusted && copy.fd >= 0 && !(opened.mode & (S_IRWXG | S_IRWXO));
    copy.authentic = is_ours_alone(caller, &opened) && is_ours_alone(caller, &directory);
    if (locate(&copy, place, name) < 0)
        return -1;
    list->copies = resize(list->copies, list->count + 1, sizeof copy);
    memmove(list->copies + 1, list->copies, list->count++ * sizeof copy);
    list->copies[0] = copy;
    copy = UNDO_COPY_INIT;
    return 0;
}

int undo_find(const struct user *caller, const struct walk *walk, struct undo_list *list)
{
    undo_list_release(list);
    AUTO(place_release) struct place place = PLACE_INIT;
    for (enum place_kind kind = PLACE_BESIDE; kind <= PLACE_SPARE_STATE; kind++) {
        if (place_open(&place, kind, caller, walk, false) < 0) {
            if (place_unusable())
                continue;
            return -1;
        }
        for (unsigned slot = 0; slot < SLOTS; slot++) {
            AUTO_FREE char *name = copy_name(kind, slot, &walk->target.node, walk->target.path);
            if (consider(caller, walk, &place, name, list) < 0)
                return -1;
        }
    }
    return 0;
}

bool undo_left_behind(const struct user *caller, const struct walk *walk)
{
    AUTO(undo_list_release) struct undo_list list = {0};
    if (undo_find(caller, walk, &list) < 0 || list.count == 0)
        return false;

    AUTO_CLOSE int target = walk_open(walk, O_RDONLY | O_NONBLOCK);
    const struct undo_binding actual = undo_binding_of(target, &walk->target.node);
    for (size_t i = 0; i < list.count; i++) {
        /* The lock on a copy that we may not open cannot be tested; the one on the target can. */
        struct undo_header header;
        if (list.copies[i].fd < 0 ? target < 0 || !lock_is_held(target)
                                  : undo_read_header(list.copies[i].fd, &header) != UNDO_VALID ||
                                        header.binding.inode != actual.inode ||
                                        undo_binding_matches(header.binding, actual))
            return true;
    }
    return false;
}

static int publish(struct job *job, const struct target *target, const struct node *file,
                   const struct place *place, struct tempfile *temporary, struct undo_copy *copy)
{
    /* Taking the target's group shows other writers that this is no stranger's file. */
    if (place->kind == PLACE_BESIDE && temporary->born_as.gid != file->gid &&
        RETRY(fchown(temporary->fd, NO_UID, file->gid)) < 0 && !errno_is_refusal(errno) &&
        errno != EINVAL && errno != EOPNOTSUPP && errno != ENOSYS)
        return -1;
    if (tempfile_link(temporary) < 0 || job_sync_file(job, temporary->fd) < 0 ||
        tempfile_close(temporary) < 0)
        return -1;

    for (unsigned slot = 0; slot < SLOTS; slot++) {
        AUTO_FREE char *name = copy_name(place->kind, slot, file, target->walk.target.path);
        if (tempfile_rename(temporary, name, false) < 0) {
            if (errno == EEXIST)
                continue;
            return -1;
        }
        if (locate(copy, place, name) >= 0 &&
            job_sync_directory(job, place->fd, temporary->hold) == 0)
            return 0;
        const int errnum = errno;
        (void)RETRY(unlinkat(place->fd, name, 0)); /* if it stays, it finds the file wholly old */
        errno = errnum;
        return -1;
    }
    return -1;
}

static int save_in(struct job *job, const struct target *target, const struct node *file,
                   const struct stage *stage, const struct place *place, struct undo_header *header,
                   struct undo_copy *copy)
{
    const bool lasting = place->kind <= PLACE_SPARE_STATE;
    errno = EPERM;
    if (lasting && place->keeps_names)
        return -1;
    /* A file that is mounted into a container outlasts its directory there. */
    if (place->kind == PLACE_BESIDE &&
        node_crosses_mount(&walk_directory(&target->walk)->node, file))
        return -1;

    AUTO(tempfile_discard) struct tempfile temporary = TEMPFILE_INIT;
    if (place_create(place, &temporary, temp_name(target->walk.name, ROLE_UNDO),
                     TEMP_NAME_IF_NEEDED, 0) < 0)
        return -1;
    /* Where the file system picks the owner, we would not trust our own copy later. */
    const uid_t owner = temporary.born_as.uid;
    errno = EPERM;
    if (lasting && owner != job->caller.uid && owner != 0 && owner != file->uid)
        return -1;

    if (undo_write(temporary.fd, header, target->fd, stage->file.hold,
                   lasting && !job->request->no_sync) < 0 ||
        (lasting && publish(job, target, file, place, &temporary, copy) < 0))
        return -1;
    copy->fd = fd_take(&temporary.hold);
    copy->owner = job->caller.uid;
    return 0;
}

bool undo_save(struct job *job, const struct target *target, const struct node *file,
               const struct stage *stage, struct undo_header *header, struct undo_copy *copy)
{
    AUTO(place_release) struct place place = PLACE_INIT;
    for (enum place_kind kind = PLACE_BESIDE;; kind++) {
        undo_copy_release(copy);
        if (place_open(&place, kind, &job->caller, &target->walk, true) == 0 &&
            save_in(job, target, file, stage, &place, header, copy) == 0)
            break;
        if (kind == PLACE_MEMORY || !(place_unusable() || errno_is_no_space(errno)))
            return fail_system(job->error, ERROR_IO, "cannot save an undo copy");
    }

    if (copy->path != NULL)
        job_note(job, "saved the undo copy %s", copy->path);
    else
        job_warn(job, WARNING_NOT_RECOVERABLE,
                 "no directory takes an undo copy, so a kill or power cut may leave a mix of old "
                 "and new content");
    return true;
}

int undo_drop(struct job *job, const struct undo_copy *copy)
{
    if (copy->directory < 0)
        return 0;
    if (RETRY(unlinkat(copy->directory, copy->name, 0)) == 0)
        return job_sync_directory(job, copy->directory, copy->fd);
    if (errno != ENOENT)
        job_warn(job, WARNING_UNDO_LEFT, "cannot remove the undo copy %s: %s", copy->path,
                 strerror(errno));
    return 0;
}

void undo_copy_release(struct undo_copy *copy)
{
    fd_release(&copy->fd);
    fd_release(&copy->directory);
    free(copy->path);
    *copy = UNDO_COPY_INIT;
}

void undo_list_release(struct undo_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        undo_copy_release(&list->copies[i]);
    free(list->copies);
    *list = (struct undo_list){0};
}
