#include "journal/undo_store.h"

#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "fs/lock.h"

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
    KEY_NAME,
    KEY_INODE,
    KEY_OLD_NAME, /* these two are those of versions 1 and 2, and are only looked for */
    KEY_OLD_INODE,
};

/* A file in a state directory is often a mount, which has another path in each container. */
static enum key key_for(enum place_kind kind, const struct location *at)
{
    return kind == PLACE_BESIDE || (at->can.unstable_inodes && location_node(at)->links <= 1)
               ? KEY_NAME
               : KEY_INODE;
}

static char *copy_name(enum place_kind kind, enum key key, unsigned slot, const struct location *at)
{
    const struct node *file = location_node(at);
    const bool by_inode = key == KEY_INODE || key == KEY_OLD_INODE;
    char *name = text_format(UNDO_PREFIX "%s", slot > 0 ? "2" : "");
    if (key != KEY_NAME)
        text_append(&name, "-%ju", by_inode ? (uintmax_t)file->inode : 0);
    if (!by_inode || kind != PLACE_BESIDE) {
        /* A state directory serves many file systems, whose device numbers change on remount. */
        AUTO_FREE char *text =
            by_inode && file->born.tv_sec != 0
                ? text_format("%jd.%09ld", (intmax_t)file->born.tv_sec, (long)file->born.tv_nsec)
            : kind == PLACE_BESIDE ? copy_string(at->walk.name)
                                   : location_real_path(at);
        if (!by_inode && at->can.no_modes)
            text_lower(text); /* FAT does not tell the cases apart */
        text_append(&name, "-%s", temp_name(text, NULL).text + strlen(TEMP_PREFIX));
    }
    text_append(&name, "%s", key < KEY_OLD_NAME ? "~" : "");
    return name;
}

/* A second name of a copy, by which other hard links find it where the file can carry no mark. */
static char *alias_of(const struct undo_copy *copy)
{
    return text_format(UNDO_PREFIX "-%ju~", (uintmax_t)copy->header.binding.inode);
}

static void locate(struct undo_copy *copy, struct directory *directory, const char *name)
{
    free(copy->path);
    copy->directory = directory;
    copy->path = path_join(directory->path, name);
    copy->name = copy->path + strlen(copy->path) - strlen(name);
}

/* Whether the name in the copy's header leads to our file. */
static bool names_file(const struct undo_copy *copy, const struct location *at)
{
    struct node named;
    if (node_at(copy->directory->fd, copy->target_name, &named) < 0 || !S_ISREG(named.mode))
        return !location_is_file(at);
    return location_is_file(at) && node_same(&named, location_node(at));
}

static bool may_be_for_inode(const struct undo_copy *copy, const struct location *at)
{
    return copy->validity != UNDO_VALID || !location_is_file(at) || at->can.unstable_inodes ||
           binding_matches(copy->header.binding, binding_of(at->fd, location_node(at)));
}

static enum copy_claim claim_of(const struct undo_copy *copy, struct location *at)
{
    const struct undo_header *header = &copy->header;
    const struct node *file = location_node(at);
    const bool bound = binding_matches(header->binding, binding_of(at->fd, file));
    if (copy->target_name == NULL)
        return copy->validity != UNDO_VALID || header->binding.inode == 0 || bound
                   ? CLAIM_OWN
                   : CLAIM_BY_CONTENT;
    /* A copy that lies beside its file has gone wherever that has. Any other has stayed behind. */
    if (strchr(copy->target_name, '/') != NULL && location_is_file(at) &&
        header->volume != volume_of(location_handle(at)))
        return CLAIM_BORROWED;
    return names_file(copy, at) || (bound && header->device == file->device) ? CLAIM_OWN
                                                                             : CLAIM_BORROWED;
}

struct search {
    struct journal *journal;
    struct location *at;
    const struct mark *mark;
    struct undo_list *list;
};

/* Only a writer of the file can have set its mark. A copy that we may not read is known by name. */
static bool is_marked(const struct mark *mark, const struct undo_copy *copy)
{
    const char *slash = mark->path != NULL ? strrchr(mark->path, '/') : NULL;
    return slash != NULL &&
           (copy->fd >= 0 ? copy->validity == UNDO_VALID && copy->header.id == mark->id
                          : !copy->by_mark && strcmp(slash + 1, copy->name) == 0);
}

/* Returns whether there is a regular file, which has not been swapped since the look. */
static int open_copy(struct undo_copy *copy, struct directory *directory, const char *name)
{
    struct node seen;
    if (directory_look(directory, name, &seen) < 0)
        return place_unusable() ? false : -1;
    if (!S_ISREG(seen.mode))
        return false;
    locate(copy, directory, name);
    copy->node = seen;
    copy->validity = UNDO_NOT_A_COPY;
    copy->fd = fd_open(directory->fd, name, READ_FLAGS, 0);
    if (copy->fd < 0)
        return errno == EACCES || errno == EWOULDBLOCK ? true : place_unusable() ? false : -1;
    if (node_of(copy->fd, &copy->node) < 0)
        return -1;
    if (!node_same(&copy->node, &seen) || copy->node.uid != seen.uid)
        return false;
    const int validity = undo_read_header(copy->fd, &copy->header, &copy->target_name);
    copy->validity = (enum undo_validity)validity;
    return validity < 0 ? -1 : true;
}

static bool is_listed(const struct undo_list *list, const struct undo_copy *copy)
{
    for (size_t i = 0; i < list->count; i++)
        if (node_same(&list->copies[i].node, &copy->node))
            return true;
    return false;
}

/*
 * The marker is named after the copy's first name, so a copy that is found by its alias takes
 * that.
 */
static void take_first_name(struct undo_copy *copy)
{
    for (unsigned slot = 0; slot < SLOTS && copy->target_name != NULL; slot++) {
        AUTO_FREE char *name =
            text_format(UNDO_PREFIX "%s-%s~", slot > 0 ? "2" : "",
                        temp_name(copy->target_name, NULL).text + strlen(TEMP_PREFIX));
        if (node_is_named(copy->fd, copy->directory->fd, name) > 0)
            locate(copy, copy->directory, name);
    }
}

/* `place` is NULL for the copy that the mark names. */
static int add_if_found(const struct search *search, const struct place *place,
                        struct directory *directory, const char *name)
{
    const struct user *caller = search->journal->caller;
    struct location *at = search->at;
    struct undo_list *list = search->list;
    AUTO(undo_copy_release) struct undo_copy copy = {.fd = -1, .by_mark = place == NULL};
    const int found = open_copy(&copy, directory, name);
    if (found <= 0 || is_listed(list, &copy))
        return found < 0 ? -1 : 0;

    const bool beside = copy.beside = place != NULL && place->kind == PLACE_BESIDE;
    const bool trusted = trusts_owner(caller, at, copy.node.uid);
    /* Anybody who can read the mark can make a file with its id, but not one with its author. */
    const bool marked = is_marked(search->mark, &copy);
    const bool is_marks_author = marked && copy.node.uid == search->mark->author &&
                                 (location_node(at)->mode & (S_IWGRP | S_IWOTH));
    if ((copy.by_mark && !marked) ||
        (!trusted && !is_marks_author &&
         !(beside && location_is_file(at) && is_fellow_writer(caller, at, copy.node.uid))))
        return 0;
    copy.claim = beside && is_shared_directory(directory) && !marked && !may_be_for_inode(&copy, at)
                     ? CLAIM_UNPROVEN
                     : claim_of(&copy, at);
    if (copy.claim < CLAIM_BORROWED &&
        (copy.fd >= 0 ? lock_is_held(copy.fd, lock_kind_for(&directory->can))
                      : lock_holder(&copy.node) != 0)) {
        list->any_live = true;
        return 0;
    }

    /* Any writer of a file can make its mark name any other file. */
    const bool placed =
        !copy.by_mark || (copy.target_name != NULL && strchr(copy.target_name, '/') == NULL &&
                          names_file(&copy, at));
    copy.trust = !trusted  ? COPY_OF_FELLOW
                 : !placed ? COPY_ELSEWHERE
                 : is_ours_alone(caller, &copy.node) && is_ours_alone(caller, &directory->node)
                     ? COPY_AUTHENTIC
                     : COPY_TRUSTED;
    const mode_t imposed =
        may_impose_identity(&directory->can) && (beside || copy.by_mark) ? imposed_rights(at) : 0;
    copy.usable = copy.fd >= 0 && !(copy.node.mode & (S_IRWXG | S_IRWXO) & ~imposed);
    if (beside && copy.node.links > 1)
        take_first_name(&copy);
    list->copies = grow(list->copies, list->count, sizeof copy);
    memmove(list->copies + 1, list->copies, list->count++ * sizeof copy);
    list->copies[0] = copy;
    copy = UNDO_COPY_INIT;
    return 0;
}

static bool may_have_key(enum place_kind kind, enum key key, const struct location *at)
{
    switch (key) {
    case KEY_NAME:
        return kind == PLACE_BESIDE || at->can.unstable_inodes;
    case KEY_INODE:
        return location_is_file(at) && (kind != PLACE_BESIDE || location_node(at)->links > 1);
    case KEY_OLD_NAME:
        return location_is_file(at) && at->can.unstable_inodes;
    default:
        return location_is_file(at);
    }
}

static int search_place(const struct search *search, enum place_kind kind)
{
    struct place place;
    if (place_open(&place, search->journal, kind, search->at, false) < 0)
        return place_unusable() ? 0 : -1;
    for (enum key key = KEY_OLD_INODE + 1; key-- > KEY_NAME;) {
        for (unsigned slot = 0; slot < SLOTS && may_have_key(kind, key, search->at); slot++) {
            AUTO_FREE char *name = copy_name(kind, key, slot, search->at);
            if (add_if_found(search, &place, place.directory, name) < 0)
                return -1;
        }
    }
    return 0;
}

static int follow_mark(const struct search *search)
{
    const char *path = search->mark->path;
    const char *slash = path != NULL ? strrchr(path, '/') : NULL;
    for (size_t i = 0; i < search->list->count; i++)
        if (is_marked(search->mark, &search->list->copies[i]))
            return 0;
    if (slash == NULL || !text_starts_with(slash + 1, UNDO_PREFIX))
        return 0;
    AUTO_FREE char *above = text_format("%.*s", (int)(slash - path), path);
    struct directory *directory = directory_open_from(search->journal->directories, NULL, above);
    return directory != NULL  ? add_if_found(search, NULL, directory, slash + 1)
           : place_unusable() ? 0
                              : -1;
}

int undo_find(struct journal *journal, struct location *at, const struct mark *mark,
              struct undo_list *list)
{
    const struct search search = {journal, at, mark, list};
    undo_list_release(list);
    for (enum place_kind kind = PLACE_BESIDE; kind <= PLACE_MEMORY_STATE; kind++)
        if (search_place(&search, kind) < 0)
            return -1;
    return follow_mark(&search);
}

static int publish(struct journal *journal, const struct location *at, const struct place *place,
                   struct tempfile *temporary, struct undo_copy *copy)
{
    /* What a partial copy leaves out must be on disk in the target. */
    if (tempfile_link(temporary) < 0 ||
        (copy->header.partial && sync_file(journal->syncer, at->fd) < 0) ||
        sync_file(journal->syncer, temporary->fd) < 0 || tempfile_close(temporary) < 0 ||
        tempfile_check_name(temporary) < 0)
        return -1;

    for (unsigned slot = 0; copy->path == NULL; slot++) {
        AUTO_FREE char *name = copy_name(place->kind, key_for(place->kind, at), slot, at);
        if (tempfile_rename(temporary, name, false) == 0)
            locate(copy, place->directory, name);
        else if (errno != EEXIST || slot + 1 == SLOTS)
            return -1;
    }
    AUTO(mark_release) struct mark mark = {0};
    if (place->kind == PLACE_BESIDE && location_node(at)->links > 1 &&
        mark_read(at->fd, &mark) < 0 && errno == EOPNOTSUPP) {
        AUTO_FREE char *alias = alias_of(copy);
        (void)RETRY(linkat(place->directory->fd, copy->name, place->directory->fd, alias, 0));
    }
    sync_directory_later(journal->syncer, place->directory, temporary->hold);
    return 0;
}

static int save_in(struct journal *journal, const struct location *at, int input,
                   const struct place *place, struct undo_copy *copy)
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
                     beside ? imposed_rights(at) & copy->header.after.mode : 0) < 0)
        return -1;
    /* Where the file system picks the owner, we would not trust our own copy later. */
    errno = EPERM;
    if (lasting && !trusts_owner(journal->caller, at, temporary.node.uid))
        return -1;

    AUTO_FREE char *name = beside ? copy_string(at->walk.name) : location_real_path(at);
    if (undo_write(temporary.fd, &copy->header, name, at->fd, input,
                   lasting && !journal->syncer->off) < 0 ||
        (lasting && publish(journal, at, place, &temporary, copy) < 0))
        return -1;
    copy->fd = fd_take(&temporary.hold);
    copy->node = temporary.node;
    copy->beside = beside;
    return 0;
}

int undo_save(struct journal *journal, struct location *at, int input, struct undo_copy *copy)
{
    struct undo_header *header = &copy->header;
    header->binding = binding_of(at->fd, location_node(at));
    header->device = location_node(at)->device;
    header->volume = volume_of(at->fd);
    header->acl = acl_fingerprint(at->fd);
    for (enum place_kind kind = PLACE_BESIDE;; kind++) {
        struct place place;
        if (place_open_for_content(&place, journal, kind, at, true) == 0 &&
            save_in(journal, at, input, &place, copy) == 0)
            return 0;
        if (kind == PLACE_MEMORY || !(place_unusable() || errno_is_no_space(errno)))
            return -1;
    }
}

/*
 * The mark must reach the disk before any block does, if a run may come by a road that does not
 * pass the copy. An append needs no such sync, since its new length is stored with the mark, in the
 * inode.
 */
int undo_mark_file(const struct syncer *syncer, const struct undo_copy *copy, int fd,
                   bool is_mounted)
{
    struct node node;
    if (!mark_set(fd, &copy->header, copy->path, copy->node.uid))
        return false;
    const bool has_other_road =
        is_mounted || !copy->beside || node_of(fd, &node) < 0 || node.links > 1;
    return copy->header.kind == UNDO_OVERWRITE && has_other_road && sync_file(syncer, fd) < 0
               ? -1
               : true;
}

/* Returns whether the name holds a file that is `copy`, or is exactly like it. */
static int open_same(const struct undo_copy *copy, const char *name, struct undo_copy *same)
{
    const int found = open_copy(same, copy->directory, name);
    return found <= 0 ? found
                      : same->validity == UNDO_VALID && same->node.uid == copy->node.uid &&
                            same->header.id == copy->header.id;
}

int undo_reopen(struct undo_copy *copy)
{
    AUTO(undo_copy_release) struct undo_copy same = UNDO_COPY_INIT;
    const int found = copy->fd >= 0 ? true : open_same(copy, copy->name, &same);
    if (found == 0)
        errno = ENOENT;
    if (found > 0 && copy->fd < 0)
        copy->fd = fd_take(&same.fd);
    return found > 0 ? 0 : -1;
}

static void remove_alias(const struct undo_copy *copy)
{
    AUTO_FREE char *alias = alias_of(copy);
    AUTO(undo_copy_release) struct undo_copy same = UNDO_COPY_INIT;
    if (copy->header.version == UNDO_VERSION && open_same(copy, alias, &same) > 0) {
        fd_release(&same.fd);
        (void)RETRY(unlinkat(copy->directory->fd, alias, 0)); /* or it is reported as an orphan */
    }
}

int undo_remove(struct journal *journal, struct undo_copy *copy)
{
    if (copy->directory == NULL || copy->claim == CLAIM_BORROWED)
        return 0;
    if (copy->directory->can.remote) /* or it would linger under another name */
        fd_release(&copy->fd);
    remove_alias(copy);
    if (RETRY(unlinkat(copy->directory->fd, copy->name, 0)) < 0 && errno != ENOENT)
        return -1;
    sync_directory_later(journal->syncer, copy->directory, copy->fd);
    return 0;
}

void undo_copy_release(struct undo_copy *copy)
{
    fd_release(&copy->fd);
    free(copy->path);
    free(copy->target_name);
    *copy = UNDO_COPY_INIT;
}

void undo_list_release(struct undo_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        undo_copy_release(&list->copies[i]);
    free(list->copies);
    *list = (struct undo_list){0};
}
