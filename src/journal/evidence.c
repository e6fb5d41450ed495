#include "journal/evidence.h"

#include "base/fd.h"
#include "base/text.h"
#include "fs/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

enum {
    LARGEST_MARKER = 64 * 1024,
    LARGEST_RECORD = 512 * 1024 * 1024
};

static const char *const flaws[] = {
    [RECORD_FOREIGN] = "is foreign or damaged: it does not begin as it should",
    [RECORD_NEWER_VERSION] = "was made by a newer version of safewrite",
    [RECORD_DAMAGED] = "is damaged, cut short or edited",
};

static char *objection_to(const char *noun, const struct entry *entry, const char *flaw)
{
    AUTO_FREE char *path = path_join(entry->directory->path, entry->name);
    return text_format("its %s %s %s", noun, path, flaw);
}

static char *objection_to_owner(const char *noun, const struct entry *entry, uid_t owner)
{
    AUTO_FREE char *label = user_label(owner);
    AUTO_FREE char *flaw = text_format("is another user's: it belongs to %s", label);
    return objection_to(noun, entry, flaw);
}

/* Opens what a look has shown as `node`. Any other file is ESTALE. */
static int open_entry(const struct entry *entry, struct node *node)
{
    AUTO_CLOSE int fd =
        fd_open(entry->directory->fd, entry->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0);
    const struct node seen = *node;
    if (fd < 0 || node_of(fd, node) < 0)
        return -1;
    errno = ESTALE;
    return node_same(node, &seen) && node->uid == seen.uid ? fd_take(&fd) : -1;
}

/* Of a file that is too large, enough is read to show it damaged. */
static int read_entry(int fd, const struct node *node, off_t largest, struct bytes *bytes)
{
    const size_t size = (size_t)(node->size <= largest ? node->size : LARGEST_MARKER);
    bytes->data = resize(NULL, size + 1, 1);
    const ssize_t count = fd_read_at(fd, bytes->data, size, 0);
    bytes->size = count < 0 ? 0 : (size_t)count;
    return count < 0 ? -1 : 0;
}

static int find_marker(struct journal *journal, struct location *at, const struct undo_copy *copy,
                       struct evidence *evidence)
{
    struct directory *directory = copy != NULL ? copy->directory : at->directory;
    const struct temp_name name = marker_name(at, copy);
    struct node node;
    if (directory_look(directory, name.text, &node) < 0)
        return place_unusable() ? 0 : -1;
    /* A fellow writer's marker is worth what the copy beside it is. */
    const bool trusted = marker_is_trusted(journal->caller, at, copy != NULL, node.uid) ||
                         (copy != NULL && node.uid == copy->owner);
    if (!S_ISREG(node.mode) || (!trusted && (directory->node.mode & S_ISVTX)))
        return 0;

    AUTO(entry_release) struct entry entry = {directory, copy_string(name.text)};
    AUTO_CLOSE int fd = open_entry(&entry, &node);
    if (fd < 0 && errno != EACCES)
        return errno == ENOENT || errno == ESTALE ? 0 : -1;
    const bool imposed = may_impose_identity(&directory->can);
    if (fd < 0 || !trusted) {
        evidence->objection = objection_to_owner("marker", &entry, node.uid);
    } else if (!imposed && (node.mode & (S_IWGRP | S_IWOTH))) {
        evidence->objection = objection_to("marker", &entry, "can be written by other users");
    } else if (read_entry(fd, &node, LARGEST_MARKER, &evidence->bytes) < 0) {
        return -1;
    } else {
        const enum record_validity validity = marker_decode(&evidence->bytes, &evidence->content);
        if (validity != RECORD_VALID)
            evidence->objection = objection_to("marker", &entry, flaws[validity]);
    }
    evidence->marker = (struct entry){directory, TAKE(entry.name)};
    evidence->copy = copy;
    evidence->owner = node.uid;
    return 0;
}

/* Inode numbers are reused, and the set of a file that is gone says nothing of this one. */
static bool is_for_earlier_file(const struct location *at, const struct undo_copy *copy)
{
    const struct binding actual = binding_of(at->fd, location_node(at));
    struct undo_header header;
    return copy->fd >= 0 && undo_read_header(copy->fd, &header) == UNDO_VALID &&
           header.binding.inode == actual.inode && !binding_matches(header.binding, actual);
}

int evidence_find(struct journal *journal, struct location *at, struct evidence *evidence)
{
    evidence_release(evidence);
    const bool is_file = at->walk.end == WALK_FOUND && S_ISREG(location_node(at)->mode);
    if (is_file && undo_find(journal, at, &evidence->undo) < 0)
        return -1;
    for (size_t i = 0; i < evidence->undo.count && evidence->marker.name == NULL; i++)
        if (!is_for_earlier_file(at, &evidence->undo.copies[i]) &&
            find_marker(journal, at, &evidence->undo.copies[i], evidence) < 0)
            return -1;
    return evidence->marker.name != NULL || at->walk.nameless
               ? 0
               : find_marker(journal, at, NULL, evidence);
}

bool evidence_any(const struct evidence *evidence)
{
    return evidence->undo.count > 0 || evidence->marker.name != NULL;
}

void evidence_release(struct evidence *evidence)
{
    undo_list_release(&evidence->undo);
    entry_release(&evidence->marker);
    bytes_release(&evidence->bytes);
    free(evidence->objection);
    *evidence = (struct evidence){0};
}

struct directory *dir_ref_open(struct journal *journal, struct dir_ref dir_ref,
                               struct directory *from, char **objection)
{
    if (dir_ref.path[0] == '\0')
        return from;
    struct directory *directory = directory_open(journal->directories, dir_ref.path, 0);
    if (directory != NULL && binding_holds(dir_ref.binding, &directory->node, &directory->can))
        return directory;
    *objection =
        text_format("the directory %s %s%s; it may have been renamed, or not be mounted",
                    dir_ref.path, directory != NULL ? "is another one now" : "cannot be opened: ",
                    directory != NULL ? "" : strerror(errno));
    return NULL;
}

static int read_record(const struct evidence *evidence, struct node *node,
                       struct found_record *found)
{
    found->fd = open_entry(&found->entry, node);
    if (found->fd < 0)
        return -1;
    if (lock_is_held(found->fd, lock_kind_for(&found->home->can))) {
        found->state = RECORD_LIVE;
        return 0;
    }
    if (read_entry(found->fd, node, LARGEST_RECORD, &found->bytes) < 0)
        return -1;
    fd_release(&found->fd);

    enum record_validity validity = record_decode(&found->bytes, &found->record);
    const struct digest digest = bytes_digest(&found->bytes);
    if (validity == RECORD_VALID && !digest_equal(&digest, &evidence->content.record))
        validity = RECORD_DAMAGED;
    if (validity == RECORD_VALID)
        found->state = RECORD_LEFT;
    else
        found->objection = objection_to("record", &found->entry, flaws[validity]);
    return 0;
}

int record_find(struct journal *journal, const struct evidence *evidence,
                struct found_record *found)
{
    found_record_release(found);
    found->state = RECORD_UNUSABLE;
    if (evidence->objection != NULL || evidence->content.directory.path == NULL) {
        found->objection =
            copy_string(evidence->objection != NULL ? evidence->objection : "it has no marker");
        return 0;
    }
    found->home = dir_ref_open(journal, evidence->content.directory, evidence->marker.directory,
                               &found->objection);
    if (found->home == NULL)
        return 0;

    const struct temp_name name = record_name(&evidence->content.record);
    found->entry = (struct entry){found->home, copy_string(name.text)};
    struct node node;
    if (node_at(found->home->fd, name.text, &node) == 0) {
        /* A file system that picks owners may give the record another than the marker. */
        const bool imposed = may_impose_identity(&found->home->can) ||
                             may_impose_identity(&evidence->marker.directory->can);
        if (!S_ISREG(node.mode) || (node.uid != evidence->owner && !imposed)) {
            found->objection = objection_to_owner("record", &found->entry, node.uid);
            entry_release(&found->entry);
            return 0;
        }
        if (read_record(evidence, &node, found) == 0)
            return 0;
    }
    if (errno != ENOENT && errno != ESTALE)
        return -1;
    entry_release(&found->entry);
    found->state = RECORD_GONE;
    return 0;
}

void found_record_release(struct found_record *found)
{
    entry_release(&found->entry);
    fd_release(&found->fd);
    bytes_release(&found->bytes);
    record_release(&found->record);
    free(found->objection);
    *found = FOUND_RECORD_INIT;
}

static bool needs_recovery(struct journal *journal, struct location *at)
{
    AUTO(evidence_release) struct evidence evidence = {0};
    if (evidence_find(journal, at, &evidence) < 0 || !evidence_any(&evidence) ||
        location_open(at, false) < 0)
        return false;
    AUTO(found_record_release) struct found_record found = FOUND_RECORD_INIT;
    if (evidence.marker.name != NULL && record_find(journal, &evidence, &found) < 0)
        found.state = RECORD_UNUSABLE;
    if (found.state == RECORD_LEFT || found.state == RECORD_LIVE)
        return found.state == RECORD_LEFT;

    /* The lock on a file that we may not open cannot be tested; the one on the target can. */
    bool needed = found.state == RECORD_UNUSABLE;
    bool in_doubt = needed;
    for (size_t i = 0; i < evidence.undo.count; i++) {
        needed |= !is_for_earlier_file(at, &evidence.undo.copies[i]);
        in_doubt |= evidence.undo.copies[i].fd < 0;
    }
    return needed && !(in_doubt && at->fd >= 0 && lock_is_held(at->fd, lock_kind_for(&at->can)));
}

bool recovery_is_needed(const struct user *caller, const struct walk *walk)
{
    if (walk->end != WALK_MISSING && (walk->end != WALK_FOUND || S_ISDIR(walk->target.node.mode)))
        return false;
    AUTO(directories_release) struct directories directories = {0};
    struct journal journal = {.caller = caller, .directories = &directories};
    const int fd = fd_duplicate(walk->directory_fd);
    if (fd < 0)
        return false;

    /* The walk is only borrowed, with descriptors of our own. */
    struct location at = {*walk, directory_share(&directories, fd, walk_directory(walk)), .fd = -1};
    at.can = walk->end == WALK_FOUND ? abilities_of(&walk->target) : at.directory->can;
    at.walk.fd = -1;
    const bool needed = needs_recovery(&journal, &at);
    location_close(&at);
    return needed;
}
