#include "journal/record_store.h"

#include "base/fd.h"
#include "base/random.h"
#include "base/signals.h"
#include "base/text.h"
#include "journal/trust.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

struct temp_name marker_name(const struct location *at, const struct undo_copy *copy)
{
    return copy == NULL ? temp_name(at->walk.name, ROLE_MARKER)
                        : temp_name_extend(copy->name, ROLE_MARKER);
}

static struct place place_of(struct directory *directory, const struct location *at)
{
    return (struct place){directory == at->directory ? PLACE_BESIDE : PLACE_STATE, directory};
}

void record_name_after(struct marker *marker, const struct directory *home,
                       const struct location *at)
{
    const struct place place = {home == at->directory ? PLACE_BESIDE : PLACE_STATE, NULL};
    memcpy(marker->digits, place_name(&place, at, NULL).text + strlen(TEMP_PREFIX),
           sizeof marker->digits);
}

/* The facts are taken afresh, since overlayfs gives a directory a new birth on its first change. */
int dir_ref_of(struct directory *directory, const struct directory *from, struct dir_ref *ref,
               char **way)
{
    if (node_of(directory->fd, &directory->node) < 0)
        return -1;
    *way = directory_path_between(from, directory);
    *ref = (struct dir_ref){*way, directory->path,
                            binding_if_lasting(&directory->node, &directory->can)};
    return 0;
}

/* Leaves `file` empty, under a temporary name. */
static int create_entry(const struct location *at, struct directory *directory,
                        struct tempfile *file)
{
    const struct place place = place_of(directory, at);
    errno = EPERM;
    return directory->node.append_only ||
                   place_create(&place, file, place_name(&place, at, ROLE_JOURNAL),
                                TEMP_NAME_IF_NEEDED,
                                may_impose_identity(&directory->can) ? ACCESSPERMS : 0) < 0
               ? -1
               : tempfile_link(file);
}

static int fill_entry(struct journal *journal, struct tempfile *file, const struct bytes *content)
{
    return record_write_wrapped(file->fd, content) < 0 ||
                   sync_file(journal->syncer, file->fd) < 0 || tempfile_close(file) < 0
               ? -1
               : tempfile_check_name(file);
}

int record_publish(struct journal *journal, struct record_writer *writer, const struct location *at)
{
    struct marker *marker = &writer->marker;
    struct directory *home = writer->home;
    record_encode_end(&writer->content);
    marker->record = bytes_digest(&writer->content);
    record_name_after(marker, home, at);
    struct node taken;
    if (node_at(home->fd, record_name(marker).text, &taken) == 0 ||
        node_at(home->fd, record_flag_name(marker).text, &taken) == 0) {
        const uint64_t bits = random_bits();
        text_hex(marker->digits, &bits, sizeof bits);
    }

    AUTO(tempfile_discard) struct tempfile file = TEMPFILE_INIT;
    const struct temp_name name = record_name(marker);
    if (create_entry(at, home, &file) < 0 || fill_entry(journal, &file, &writer->content) < 0 ||
        tempfile_rename(&file, name.text, false) < 0)
        return -1;
    bytes_release(&writer->content);
    writer->record = (struct journal_file){home, copy_string(name.text)};
    writer->lock = fd_take(&file.hold);
    sync_directory_later(journal->syncer, home, writer->lock);
    return 0;
}

/* A link costs no inode and no sync. Returns the file that it was made to, or NULL. */
static struct tempfile *link_to_earlier(struct record_writer *writer, const char *way,
                                        const struct directory *directory, const char *name)
{
    for (size_t i = 0; i < MIN(writer->shared_count, SHARED_MARKERS) && !directory->can.remote; i++)
        if (strcmp(writer->shared[i].way, way) == 0 && writer->shared[i].file.hold >= 0 &&
            tempfile_link_as(&writer->shared[i].file, directory->fd, name) == 0)
            return &writer->shared[i].file;
    return NULL;
}

/* The oldest makes room. */
static struct tempfile *add_shared(struct record_writer *writer, const char *way)
{
    __typeof__(&writer->shared[0]) slot = &writer->shared[writer->shared_count % SHARED_MARKERS];
    if (writer->shared_count++ >= SHARED_MARKERS) {
        free(slot->way);
        tempfile_discard(&slot->file);
    }
    slot->way = copy_string(way);
    slot->file = TEMPFILE_INIT;
    return &slot->file;
}

int marker_place(struct journal *journal, struct record_writer *writer, const struct location *at,
                 const struct undo_copy *copy, struct journal_file *marker)
{
    struct directory *directory = copy != NULL ? copy->directory : at->directory;
    const struct temp_name name = marker_name(at, copy);
    struct marker facts = writer->marker;
    AUTO_FREE char *way = directory_path_between(directory, writer->home);
    struct tempfile *file = link_to_earlier(writer, way, directory, name.text);
    if (file == NULL) {
        file = add_shared(writer, way);
        free(TAKE(way));
        if (create_entry(at, directory, file) < 0 ||
            dir_ref_of(writer->home, directory, &facts.directory, &way) < 0)
            return -1;
        facts.self = binding_if_lasting(&file->node, &directory->can);
        AUTO(bytes_release) struct bytes content = {0};
        marker_encode(&content, &facts);
        /* Where the file system picks the owner, we would not trust our own marker later. */
        errno = EPERM;
        if (!trusts_marker(journal->caller, at, copy != NULL, file->node.uid) ||
            fill_entry(journal, file, &content) < 0 || tempfile_rename(file, name.text, false) < 0)
            return -1;
    }
    *marker = (struct journal_file){directory, copy_string(name.text)};
    sync_directory_later(journal->syncer, directory, file->hold);
    return 0;
}

void markers_close(struct record_writer *writer)
{
    for (size_t i = 0; i < MIN(writer->shared_count, SHARED_MARKERS); i++) {
        free(writer->shared[i].way);
        tempfile_discard(&writer->shared[i].file);
    }
    writer->shared_count = 0;
}

int record_raise_flag(struct journal *journal, struct record_writer *writer)
{
    const struct temp_name name = record_flag_name(&writer->marker);
    if (sync_directories(journal->syncer) < 0)
        return -1;
    AUTO_CLOSE int fd =
        fd_open(writer->home->fd, name.text, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
    if (fd < 0)
        return -1;
    writer->flag = (struct journal_file){writer->home, copy_string(name.text)};
    sync_directory_later(journal->syncer, writer->home, writer->lock);
    static const char text[] = "# safewrite\n"; /* an empty file is what people tidy away */
    return fd_write_at(fd, text, strlen(text), 0) < 0 || sync_file(journal->syncer, fd) < 0
               ? -1
               : fd_close(&fd);
}

void record_writer_release(struct record_writer *writer)
{
    bytes_release(&writer->content);
    markers_close(writer);
    journal_file_release(&writer->record);
    journal_file_release(&writer->flag);
    fd_release(&writer->lock);
    *writer = RECORD_WRITER_INIT;
}

int journal_file_remove(struct journal *journal, struct journal_file *entry)
{
    if (entry->name == NULL)
        return 0;
    if (RETRY(unlinkat(entry->directory->fd, entry->name, 0)) < 0 && errno != ENOENT)
        return -1;
    sync_directory_later(journal->syncer, entry->directory, -1);
    journal_file_release(entry);
    return 0;
}

void journal_file_release(struct journal_file *entry)
{
    free(entry->name);
    *entry = (struct journal_file){0};
}
