#include "journal/undo_store.h"

#include "base/digest.h"
#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "fs/lock.h"
#include "journal/trust.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A copy that could not be replayed stays while the next write, with its own, goes through. */
enum {
    SLOTS = 2,
    READ_FLAGS = O_RDONLY | O_NOFOLLOW | O_NONBLOCK
};

/* What a copy's name is made from. */
enum key {
    KEY_INODE,
    KEY_PATH, /* where inode numbers do not last */
};

/* Only the inode number leads every hard link to the copy, so a file with several keeps to that. */
static enum key key_for(const struct location *at)
{
    return at->can.unstable_inodes && location_node(at)->links <= 1 ? KEY_PATH : KEY_INODE;
}

static char *copy_name(enum place_kind kind, enum key key, unsigned slot, const struct location *at)
{
    const struct node *file = location_node(at);
    char *name = text_format(TEMP_PREFIX "undo%s-%ju", slot > 0 ? "2" : "",
                             key == KEY_INODE ? (uintmax_t)file->inode : 0);
    if (kind == PLACE_BESIDE && key == KEY_INODE)
        return name;

    /* A state directory serves many file systems, whose device numbers change on remount. */
    AUTO_FREE char *text =
        key == KEY_INODE && file->born.tv_sec != 0
            ? text_format("%jd.%09ld", (intmax_t)file->born.tv_sec, (long)file->born.tv_nsec)
        : kind == PLACE_BESIDE ? copy_string(at->walk.name)
                               : location_real_path(at);
    if (key == KEY_PATH && at->can.no_modes)
        text_lower(text); /* FAT does not tell the cases apart */
    text_append(&name, "-%.16s", digest_of_string(text).hex);
    return name;
}

static void locate(struct undo_copy *copy, struct directory *directory, const char *name)
{
    copy->directory = directory;
    copy->path = path_join(directory->path, name);
    copy->name = copy->path + strlen(copy->path) - strlen(name);
}

static int add_if_found(const struct user *caller, struct location *at, const struct place *place,
                        const char *name, struct undo_list *list)
{
    struct directory *directory = place->directory;
    struct node node;
    if (directory_look(directory, name, &node) < 0)
        return place_unusable() ? 0 : -1;
    const bool beside = place->kind == PLACE_BESIDE;
    const bool trusted = trusts_owner(caller, at, node.uid);
    if (!S_ISREG(node.mode) || (!trusted && (!beside || !is_fellow_writer(caller, at, &node))))
        return 0;

    AUTO(undo_copy_release) struct undo_copy copy = UNDO_COPY_INIT;
    copy.fd = fd_open(directory->fd, name, READ_FLAGS, 0);
    if (copy.fd < 0 && errno != EACCES && errno != EWOULDBLOCK)
        return place_unusable() ? 0 : -1;
    struct node opened = node;
    if (copy.fd >= 0 && node_of(copy.fd, &opened) < 0)
        return -1;
    if (!node_same(&opened, &node) || opened.uid != node.uid ||
        (copy.fd >= 0 ? lock_is_held(copy.fd, lock_kind_for(&directory->can))
                      : lock_holder(&node) != 0)) {
        list->any_live = true;
        return 0;
    }

    copy.owner = node.uid;
    copy.trusted = trusted;
    copy.closed_to_others =
        !(opened.mode & (S_IRWXG | S_IRWXO) & ~(beside ? imposed_rights(at) : 0));
    copy.authentic = is_ours_alone(caller, &opened) && is_ours_alone(caller, &directory->node);
    locate(&copy, directory, name);
    list->copies = resize(list->copies, list->count + 1, sizeof copy);
    memmove(list->copies + 1, list->copies, list->count++ * sizeof copy);
    list->copies[0] = copy;
    copy = UNDO_COPY_INIT;
    return 0;
}

int undo_find(struct journal *journal, struct location *at, struct undo_list *list)
{
    undo_list_release(list);
    const enum key last_key = at->can.unstable_inodes ? KEY_PATH : KEY_INODE;
    for (enum place_kind kind = PLACE_BESIDE; kind <= PLACE_MEMORY_STATE; kind++) {
        struct place place;
        if (place_open(&place, journal, kind, at, false) < 0) {
            if (place_unusable())
                continue;
            return -1;
        }
        for (enum key key = KEY_INODE; key <= last_key; key++) {
            for (unsigned slot = 0; slot < SLOTS; slot++) {
                AUTO_FREE char *name = copy_name(kind, key, slot, at);
                if (add_if_found(journal->caller, at, &place, name, list) < 0)
                    return -1;
            }
        }
    }
    return 0;
}

static int publish(struct journal *journal, const struct location *at, const struct place *place,
                   struct tempfile *temporary, bool partial, struct undo_copy *copy)
{
    if (tempfile_link(temporary) < 0)
        return -1;
    /* Taking the target's group shows other writers that this is no stranger's file. */
    const gid_t group = location_node(at)->gid;
    if (place->kind == PLACE_BESIDE && temporary->node.gid != group &&
        RETRY(fchown(temporary->fd, NO_UID, group)) < 0 && !errno_is_refusal(errno) &&
        errno != EINVAL && errno != EOPNOTSUPP && errno != ENOSYS)
        return -1;
    /* What a partial copy leaves out must be on disk in the target. */
    if ((partial && sync_file(journal->syncer, at->fd) < 0) ||
        sync_file(journal->syncer, temporary->fd) < 0 || tempfile_close(temporary) < 0 ||
        tempfile_check_name(temporary) < 0)
        return -1;

    for (unsigned slot = 0; slot < SLOTS; slot++) {
        AUTO_FREE char *name = copy_name(place->kind, key_for(at), slot, at);
        if (tempfile_rename(temporary, name, false) == 0) {
            locate(copy, place->directory, name);
            sync_directory_later(journal->syncer, place->directory, temporary->hold);
            return 0;
        }
        if (errno != EEXIST)
            break;
    }
    return -1;
}

static int save_in(struct journal *journal, const struct location *at, int input,
                   const struct place *place, struct undo_header *header, struct undo_copy *copy)
{
    const bool lasting = place->kind <= PLACE_MEMORY_STATE;
    const bool beside = place->kind == PLACE_BESIDE;
    errno = EPERM;
    if (lasting && place->directory->node.append_only)
        return -1;
    /* A file that is mounted into a container outlasts its directory there. */
    if (beside && node_crosses_mount(&at->directory->node, location_node(at)))
        return -1;

    AUTO(tempfile_discard) struct tempfile temporary = TEMPFILE_INIT;
    if (place_create(place, &temporary, place_name(place, at, ROLE_JOURNAL), TEMP_NAME_IF_NEEDED,
                     beside ? imposed_rights(at) & header->after.mode : 0) < 0)
        return -1;
    /* Where the file system picks the owner, we would not trust our own copy later. */
    errno = EPERM;
    if (lasting && !trusts_owner(journal->caller, at, temporary.node.uid))
        return -1;

    if (undo_write(temporary.fd, header, at->fd, input, lasting && !journal->syncer->off) < 0 ||
        (lasting && publish(journal, at, place, &temporary, header->partial, copy) < 0))
        return -1;
    copy->fd = fd_take(&temporary.hold);
    copy->owner = temporary.node.uid;
    return 0;
}

int undo_save(struct journal *journal, struct location *at, int input, struct undo_header *header,
              struct undo_copy *copy)
{
    header->binding =
        key_for(at) == KEY_INODE ? binding_of(at->fd, location_node(at)) : (struct binding){0};
    for (enum place_kind kind = PLACE_BESIDE;; kind++) {
        struct place place;
        if (place_open_for_content(&place, journal, kind, at, true) == 0 &&
            save_in(journal, at, input, &place, header, copy) == 0)
            return 0;
        if (kind == PLACE_MEMORY || !(place_unusable() || errno_is_no_space(errno)))
            return -1;
    }
}

int undo_reopen(struct undo_copy *copy)
{
    if (copy->fd >= 0)
        return 0;
    AUTO_CLOSE int fd = fd_open(copy->directory->fd, copy->name, READ_FLAGS, 0);
    struct node node;
    if (fd < 0 || node_of(fd, &node) < 0)
        return -1;
    errno = ENOENT;
    if (!S_ISREG(node.mode) || node.uid != copy->owner)
        return -1;
    copy->fd = fd_take(&fd);
    return 0;
}

int undo_remove(struct journal *journal, struct undo_copy *copy)
{
    if (copy->directory == NULL)
        return 0;
    if (copy->directory->can.remote) /* or it would linger under another name */
        fd_release(&copy->fd);
    if (RETRY(unlinkat(copy->directory->fd, copy->name, 0)) < 0)
        return errno == ENOENT ? 0 : -1;
    sync_directory_later(journal->syncer, copy->directory, copy->fd);
    return 0;
}

void undo_copy_release(struct undo_copy *copy)
{
    fd_release(&copy->fd);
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
