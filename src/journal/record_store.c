#include "journal/record_store.h"

#include "base/fd.h"
#include "base/signals.h"
#include "journal/trust.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct temp_name marker_name(const struct location *at, const struct undo_copy *copy)
{
    if (copy == NULL)
        return temp_name(at->walk.name, "set");
    struct temp_name name;
    (void)snprintf(name.text, sizeof name.text, "%s-set", copy->name);
    return name;
}

struct temp_name record_name(const struct digest *record)
{
    struct temp_name name;
    (void)snprintf(name.text, sizeof name.text, TEMP_PREFIX "record-%.32s", record->hex);
    return name;
}

/* The facts are taken afresh, since overlayfs gives a directory a new birth on its first change. */
int dir_ref_of(struct directory *directory, const struct directory *from, struct dir_ref *dir_ref)
{
    *dir_ref = (struct dir_ref){.path = ""};
    if (directory == from)
        return 0;
    if (node_of(directory->fd, &directory->node) < 0)
        return -1;
    *dir_ref =
        (struct dir_ref){directory->path, binding_if_lasting(&directory->node, &directory->can)};
    return 0;
}

/*
 * The directory's owner could replace the file anyway. Where there is no file, a marker can do no
 * harm, but a stranger in a shared directory must not be able to block the name with one.
 */
bool marker_is_trusted(const struct user *caller, const struct location *at, bool in_place,
                       uid_t owner)
{
    const struct node *directory = &at->directory->node;
    return trusts_owner(caller, at, owner) ||
           (!in_place && (owner == directory->uid ||
                          (at->walk.end != WALK_FOUND && !(directory->mode & S_ISVTX))));
}

int record_begin(struct record_writer *writer)
{
    writer->marker.record = bytes_digest(&writer->content);
    return dir_ref_of(writer->home, NULL, &writer->marker.directory);
}

/* Leaves `file` whole and synced under a temporary name. */
static int write_entry(struct journal *journal, const struct location *at,
                       struct directory *directory, const struct bytes *content,
                       struct tempfile *file)
{
    const struct place place = {directory == at->directory ? PLACE_BESIDE : PLACE_STATE, directory};
    const bool imposed = may_impose_identity(&directory->can);
    errno = EPERM;
    if (directory->node.append_only ||
        place_create(&place, file, place_name(&place, at, ROLE_JOURNAL), TEMP_NAME_IF_NEEDED,
                     imposed ? ACCESSPERMS : 0) < 0 ||
        fd_write_at(file->fd, content->data, content->size, 0) < 0 || tempfile_link(file) < 0 ||
        sync_file(journal->syncer, file->fd) < 0 || tempfile_close(file) < 0)
        return -1;
    return tempfile_check_name(file);
}

/* A link costs no inode and no sync. A marker in the record's directory does not name it. */
static bool link_to_last(const struct record_writer *writer, const struct directory *directory,
                         const char *name)
{
    const struct tempfile *last = &writer->last_marker;
    return last->hold >= 0 && (last->directory == writer->home) == (directory == writer->home) &&
           tempfile_link_as(last, directory->fd, name) == 0;
}

int marker_place(struct journal *journal, struct record_writer *writer, const struct location *at,
                 const struct undo_copy *copy, struct entry *marker)
{
    struct directory *directory = copy != NULL ? copy->directory : at->directory;
    const struct temp_name name = marker_name(at, copy);
    struct tempfile *file = &writer->last_marker;
    if (directory->can.remote || !link_to_last(writer, directory, name.text)) {
        struct marker facts = writer->marker;
        if (directory == writer->home)
            facts.directory = (struct dir_ref){.path = ""};
        AUTO(bytes_release) struct bytes content = {0};
        marker_encode(&content, &facts);
        if (write_entry(journal, at, directory, &content, file) < 0)
            return -1;
        /* Where the file system picks the owner, we would not trust our own marker later. */
        errno = EPERM;
        if (!marker_is_trusted(journal->caller, at, copy != NULL, file->node.uid) ||
            tempfile_rename(file, name.text, false) < 0)
            return -1;
    }
    *marker = (struct entry){directory, copy_string(name.text)};
    sync_directory_later(journal->syncer, directory, file->hold);
    return 0;
}

int record_publish(struct journal *journal, struct record_writer *writer, const struct location *at)
{
    tempfile_discard(&writer->last_marker);
    AUTO(tempfile_discard) struct tempfile file = TEMPFILE_INIT;
    const struct temp_name name = record_name(&writer->marker.record);
    if (write_entry(journal, at, writer->home, &writer->content, &file) < 0 ||
        sync_directories(journal->syncer) < 0 || tempfile_rename(&file, name.text, false) < 0)
        return -1;
    bytes_release(&writer->content);
    writer->record = (struct entry){writer->home, copy_string(name.text)};
    writer->lock = fd_take(&file.hold);
    sync_directory_later(journal->syncer, writer->home, writer->lock);
    return 0;
}

void record_writer_release(struct record_writer *writer)
{
    bytes_release(&writer->content);
    tempfile_discard(&writer->last_marker);
    entry_release(&writer->record);
    fd_release(&writer->lock);
    *writer = RECORD_WRITER_INIT;
}

int entry_remove(struct journal *journal, struct entry *entry)
{
    if (entry->name == NULL)
        return 0;
    if (RETRY(unlinkat(entry->directory->fd, entry->name, 0)) < 0 && errno != ENOENT)
        return -1;
    sync_directory_later(journal->syncer, entry->directory, -1);
    entry_release(entry);
    return 0;
}

void entry_release(struct entry *entry)
{
    free(entry->name);
    *entry = (struct entry){0};
}
