#include "recover/evidence.h"

#include "base/fd.h"
#include "base/text.h"
#include "fs/lock.h"
#include "journal/replay.h"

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

static char *objection_to(const char *noun, const struct journal_file *entry, const char *flaw)
{
    AUTO_FREE char *path = path_join(entry->directory->path, entry->name);
    return text_format("its %s %s %s", noun, path, flaw);
}

static char *objection_to_owner(const char *noun, const struct journal_file *entry, uid_t owner)
{
    AUTO_FREE char *label = user_label(owner);
    AUTO_FREE char *flaw = text_format("is another user's: it belongs to %s", label);
    return objection_to(noun, entry, flaw);
}

/* Opens what a look has shown as `node`. Any other file is ESTALE. */
static int open_entry(const struct journal_file *entry, struct node *node)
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
    if (count < 0)
        return -1;
    bytes->size = (size_t)count;
    record_unwrap(bytes);
    return 0;
}

static int find_marker(struct journal *journal, struct location *at, struct undo_copy *copy,
                       struct evidence *evidence)
{
    struct directory *directory = copy != NULL ? copy->directory : at->directory;
    struct found_marker *marker = &evidence->marker;
    struct temp_name name = marker_name(at, copy);
    struct node node;
    int result = directory_look(directory, name.text, &node);
    if (result < 0 && errno == ENOENT && copy == NULL) {
        name = temp_name_untilded(name.text);
        result = directory_look(directory, name.text, &node);
    }
    if (result < 0)
        return place_unusable() ? 0 : -1;
    /* A fellow writer's marker is worth what the copy beside it is. */
    const bool trusted = trusts_marker(journal->caller, at, copy != NULL, node.uid) ||
                         (copy != NULL && node.uid == copy->node.uid);
    if (!S_ISREG(node.mode) || (!trusted && (directory->node.mode & S_ISVTX)))
        return 0;

    AUTO(journal_file_release) struct journal_file entry = {directory, copy_string(name.text)};
    AUTO_CLOSE int fd = open_entry(&entry, &node);
    if (fd < 0 && errno != EACCES)
        return errno == ENOENT || errno == ESTALE ? 0 : -1;
    const bool imposed = may_impose_identity(&directory->can);
    if (fd < 0 || !trusted) {
        marker->objection = objection_to_owner("marker", &entry, node.uid);
    } else if (!imposed && (node.mode & (S_IWGRP | S_IWOTH))) {
        marker->objection = objection_to("marker", &entry, "can be written by other users");
    } else if (read_entry(fd, &node, LARGEST_MARKER, &marker->bytes) < 0) {
        return -1;
    } else {
        const enum record_validity validity = marker_decode(&marker->bytes, &marker->content);
        if (validity != RECORD_VALID)
            marker->objection = objection_to("marker", &entry, flaws[validity]);
    }
    marker->entry = (struct journal_file){directory, TAKE(entry.name)};
    marker->node = node;
    evidence->copy = copy;
    return 0;
}

/* Returns whether a copy that was not plainly made for this file is about it all the same. */
static int concerns_file(const struct user *caller, const struct location *at,
                         const struct mark *mark, const struct undo_copy *copy)
{
    if (copy->claim == CLAIM_OWN && !(copy->by_mark && copy->trust == COPY_OF_FELLOW))
        return true;
    if (!at->readable)
        return false;
    if (copy->claim == CLAIM_OWN) {
        const int whole = mark_shows_whole(mark, at->fd);
        return whole < 0 ? -1 : !whole;
    }
    struct finding finding;
    if (replay_examine(caller, at, copy, false, &finding) < 0)
        return -1;
    return finding.flaw == NULL &&
           (copy->claim == CLAIM_BY_CONTENT ? finding.verdict != FILE_IS_EDITED
                                            : finding.verdict == FILE_IS_MIXED);
}

static int sift_copies(struct journal *journal, struct location *at, struct evidence *evidence)
{
    struct undo_list *list = &evidence->undo;
    if (location_open(at, false) < 0)
        return -1;
    for (size_t i = list->count; i-- > 0;) {
        const int concerns = concerns_file(journal->caller, at, &evidence->mark, &list->copies[i]);
        if (concerns < 0)
            return -1;
        if (concerns)
            continue;
        undo_copy_release(&list->copies[i]);
        memmove(&list->copies[i], &list->copies[i + 1], (--list->count - i) * sizeof *list->copies);
    }
    const int whole =
        list->count > 0 || list->any_live || evidence->mark.path == NULL || !at->readable
            ? true
            : mark_shows_whole(&evidence->mark, at->fd);
    evidence->torn = whole == 0;
    return whole < 0 ? -1 : 0;
}

int evidence_find_by_name(struct journal *journal, struct location *at, struct evidence *evidence)
{
    if (undo_find(journal, at, &evidence->mark, &evidence->undo) < 0 ||
        ((evidence->undo.count > 0 || evidence->mark.path != NULL) &&
         sift_copies(journal, at, evidence) < 0))
        return -1;
    for (size_t i = 0; i < evidence->undo.count && evidence->marker.entry.name == NULL; i++)
        if (evidence->undo.copies[i].claim < CLAIM_BORROWED &&
            find_marker(journal, at, &evidence->undo.copies[i], evidence) < 0)
            return -1;
    return evidence->marker.entry.name != NULL || at->walk.nameless
               ? 0
               : find_marker(journal, at, NULL, evidence);
}

int evidence_find(struct journal *journal, struct location *at, struct evidence *evidence)
{
    evidence_release(evidence);
    if (location_is_file(at)) /* a mark that cannot be read is as none, which proves nothing */
        (void)!mark_read(location_handle(at), &evidence->mark);
    return evidence_find_by_name(journal, at, evidence);
}

int evidence_find_marker(struct journal *journal, struct location *at, struct evidence *evidence)
{
    return find_marker(journal, at, NULL, evidence);
}

bool evidence_any(const struct evidence *evidence)
{
    return evidence->undo.count > 0 || evidence->torn || evidence->marker.entry.name != NULL;
}

void found_marker_release(struct found_marker *marker)
{
    journal_file_release(&marker->entry);
    bytes_release(&marker->bytes);
    free(marker->objection);
    *marker = (struct found_marker){0};
}

void evidence_release(struct evidence *evidence)
{
    undo_list_release(&evidence->undo);
    mark_release(&evidence->mark);
    found_marker_release(&evidence->marker);
    *evidence = (struct evidence){0};
}

bool marker_is_unchanged(const struct found_marker *marker)
{
    struct node node;
    AUTO(bytes_release) struct bytes now = {0};
    if (node_at(marker->entry.directory->fd, marker->entry.name, &node) < 0)
        return errno != ENOENT && errno != ESTALE;
    if (marker->objection != NULL)
        return true;
    AUTO_CLOSE int fd = S_ISREG(node.mode) ? open_entry(&marker->entry, &node) : -1;
    if (fd < 0 || read_entry(fd, &node, LARGEST_MARKER, &now) < 0)
        return S_ISREG(node.mode) && errno != ENOENT && errno != ESTALE;
    return now.size == marker->bytes.size && memcmp(now.data, marker->bytes.data, now.size) == 0;
}

bool marker_is_original(const struct found_marker *marker)
{
    const struct binding self = marker->content.self;
    const struct timespec born = marker->node.born;
    const struct timespec modified = marker->node.modified;
    if (self.inode != 0)
        return binding_matches(self, binding_of(-1, &marker->node));
    /* A copy that keeps the time of its content is born after that. */
    return marker->content.digits[0] != '\0' || marker->entry.directory->can.remote ||
           marker->entry.directory->can.no_modes || born.tv_sec < modified.tv_sec ||
           (born.tv_sec == modified.tv_sec && born.tv_nsec <= modified.tv_nsec);
}

struct directory *dir_ref_open(struct journal *journal, struct dir_ref ref, enum dir_way way,
                               struct directory *from)
{
    const char *path = way == DIR_RELATIVE ? ref.relative : ref.absolute;
    errno = ENOENT;
    if (path[0] == '\0')
        return NULL;
    if (way == DIR_RELATIVE)
        return strcmp(path, ".") == 0 ? from
                                      : directory_open_from(journal->directories, from, path);
    struct directory *directory = directory_open(journal->directories, path, 0);
    if (directory == NULL || binding_holds(ref.binding, &directory->node, &directory->can))
        return directory;
    errno = ESTALE;
    return NULL;
}

bool dir_is_absent(void)
{
    return place_unusable() || errno == ESTALE;
}

char *dir_ref_explain(struct journal *journal, struct dir_ref ref, struct directory *from)
{
    const struct directory *near = dir_ref_open(journal, ref, DIR_RELATIVE, from);
    const bool exists =
        near != NULL || dir_ref_open(journal, ref, DIR_ABSOLUTE, from) != NULL || errno == ESTALE;
    return text_format(
        "the directory %s %s%s; it may have been renamed, or not be mounted, or this "
        "may be a copy of only a part of the write",
        near != NULL ? near->path : ref.absolute,
        exists ? "is another one now" : "cannot be opened: ", exists ? "" : strerror(errno));
}

int marker_find_home(struct journal *journal, const struct found_marker *marker,
                     struct directory **home)
{
    const struct temp_name name = record_name(&marker->content);
    for (enum dir_way way = DIR_RELATIVE; way < DIR_WAYS; way++) {
        struct node node;
        *home = dir_ref_open(journal, marker->content.directory, way, marker->entry.directory);
        if (*home != NULL && node_at((*home)->fd, name.text, &node) == 0)
            return 0;
        if (*home != NULL ? errno != ENOENT && errno != ESTALE : !dir_is_absent())
            return -1;
    }
    *home = NULL;
    return 0;
}

/* A file system that picks owners may give the record another than the marker. */
static bool has_markers_owner(const struct found_marker *marker, const struct directory *home,
                              const struct node *node)
{
    return S_ISREG(node->mode) &&
           (node->uid == marker->node.uid || may_impose_identity(&home->can) ||
            may_impose_identity(&marker->entry.directory->can));
}

/*
 * A record outlives its markers, unless it was discarded or a power cut has reordered their
 * removal. Its absence is believed only in its own directory, or if neither that nor the marker has
 * moved.
 */
static int judge_absence(struct journal *journal, const struct found_marker *marker,
                         struct found_record *found)
{
    const struct dir_ref ref = marker->content.directory;
    struct directory *from = marker->entry.directory;
    found_record_release(found);
    struct directory *near = dir_ref_open(journal, ref, DIR_RELATIVE, from);
    struct directory *far = near == from ? from : dir_ref_open(journal, ref, DIR_ABSOLUTE, from);
    if (far == NULL && !dir_is_absent())
        return -1;
    found->state = RECORD_UNUSABLE;
    if (far == NULL || (near != from && !marker_is_original(marker)) ||
        (near != far && ref.relative[0] != '\0')) {
        found->objection = dir_ref_explain(journal, ref, from);
        return 0;
    }
    found->home = far;
    const struct temp_name name = record_flag_name(&marker->content);
    struct node node;
    if (node_at(far->fd, record_name(&marker->content).text, &node) == 0 ||
        node_at(far->fd, name.text, &node) < 0 || !has_markers_owner(marker, far, &node)) {
        found->state = RECORD_GONE;
        return 0;
    }
    found->flag = (struct journal_file){far, copy_string(name.text)};
    found->objection = text_format("its record has been removed from %s", far->path);
    return 0;
}

int record_find(struct journal *journal, const struct found_marker *marker,
                struct found_record *found)
{
    found_record_release(found);
    found->state = RECORD_UNUSABLE;
    if (marker->objection != NULL) {
        found->objection = copy_string(marker->objection);
        return 0;
    }
    if (marker_find_home(journal, marker, &found->home) < 0)
        return -1;
    struct directory *home = found->home;
    AUTO(journal_file_release)
    struct journal_file entry = {home, copy_string(record_name(&marker->content).text)};
    errno = ENOENT;
    if (home != NULL && node_at(home->fd, entry.name, &found->node) == 0) {
        if (!has_markers_owner(marker, home, &found->node)) {
            found->objection = objection_to_owner("record", &entry, found->node.uid);
            return 0;
        }
        found->fd = open_entry(&entry, &found->node);
    }
    if (found->fd < 0)
        return errno == ENOENT || errno == ESTALE ? judge_absence(journal, marker, found) : -1;
    found->entry = (struct journal_file){home, TAKE(entry.name)};
    found->state = lock_is_held(found->fd, lock_kind_for(&home->can)) ? RECORD_LIVE : RECORD_IDLE;

    /* The run is dead by now, so its flag stays as it is. */
    const struct temp_name name = record_flag_name(&marker->content);
    struct node flag;
    if (found->state == RECORD_LIVE || node_at(home->fd, name.text, &flag) < 0)
        return found->state == RECORD_LIVE || errno == ENOENT ? 0 : -1;
    if (has_markers_owner(marker, home, &flag)) {
        found->flag = (struct journal_file){home, copy_string(name.text)};
        found->state = RECORD_PENDING;
    }
    return 0;
}

int record_read(struct journal *journal, const struct found_marker *marker,
                struct found_record *found)
{
    if (found->state != RECORD_IDLE && found->state != RECORD_PENDING)
        return 0;
    if (read_entry(found->fd, &found->node, LARGEST_RECORD, &found->bytes) < 0)
        return -1;
    fd_release(&found->fd);
    enum record_validity validity = record_decode(&found->bytes, &found->record);
    const struct digest digest = bytes_digest(&found->bytes);
    if (validity == RECORD_VALID && digest_equal(&digest, &marker->content.record))
        return 0;
    /* A later write may have used the name again. In version 1 the name is the digest. */
    if (validity == RECORD_VALID && marker->content.digits[0] != '\0')
        return judge_absence(journal, marker, found);
    found->state = RECORD_UNUSABLE;
    found->objection = objection_to("record", &found->entry,
                                    flaws[validity == RECORD_VALID ? RECORD_DAMAGED : validity]);
    return 0;
}

void found_record_release(struct found_record *found)
{
    journal_file_release(&found->entry);
    journal_file_release(&found->flag);
    fd_release(&found->fd);
    bytes_release(&found->bytes);
    record_release(&found->record);
    free(found->objection);
    *found = FOUND_RECORD_INIT;
}

static enum recovery_need need_of(struct journal *journal, struct location *at)
{
    AUTO(evidence_release) struct evidence evidence = {0};
    AUTO(found_record_release) struct found_record found = FOUND_RECORD_INIT;
    if (evidence_find(journal, at, &evidence) < 0 || !evidence_any(&evidence) ||
        location_open(at, false) < 0)
        return evidence.undo.any_live ? RECOVERY_RUN_IS_LIVE : RECOVERY_NOT_NEEDED;
    if (evidence.marker.entry.name != NULL && record_find(journal, &evidence.marker, &found) < 0)
        found.state = RECORD_UNUSABLE;
    if (found.state == RECORD_PENDING || found.state == RECORD_LIVE)
        return found.state == RECORD_PENDING ? RECOVERY_NEEDED : RECOVERY_RUN_IS_LIVE;

    /* The lock on a file that we may not open cannot be tested; the one on the target can. */
    const bool is_unusable = found.state == RECORD_UNUSABLE;
    bool in_doubt = is_unusable || evidence.torn;
    for (size_t i = 0; i < evidence.undo.count; i++)
        in_doubt |= evidence.undo.copies[i].fd < 0;
    if (in_doubt && at->fd >= 0 && lock_is_held(at->fd, lock_kind_for(&at->can)))
        return RECOVERY_RUN_IS_LIVE;
    return is_unusable || evidence.torn || evidence.undo.count > 0 ? RECOVERY_NEEDED
                                                                   : RECOVERY_NOT_NEEDED;
}

enum recovery_need recovery_need_of(const struct user *caller, const struct walk *walk)
{
    if (walk->end != WALK_MISSING && (walk->end != WALK_FOUND || S_ISDIR(walk->target.node.mode)))
        return RECOVERY_NOT_NEEDED;
    AUTO(directories_release) struct directories directories = {0};
    struct journal journal = {.caller = caller, .directories = &directories};
    const int fd = fd_duplicate(walk->directory_fd);
    if (fd < 0)
        return RECOVERY_NOT_NEEDED;

    /* The walk is only borrowed, with descriptors of our own. */
    struct location at = {*walk, directory_share(&directories, fd, walk_directory(walk)), .fd = -1};
    at.can = walk->end == WALK_FOUND ? abilities_of(&walk->target) : at.directory->can;
    at.walk.fd = -1;
    const enum recovery_need need = need_of(&journal, &at);
    location_close(&at);
    return need;
}
