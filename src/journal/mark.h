/*
 * The extended attribute by which a file says that it is being written in place, to a run that
 * reaches it by another name, as another user or in another container.
 *
 * cp -a copies a mark, and tar and many file systems keep none. So a marked file that is wholly old
 * or wholly new is healthy, and a file without a mark may yet be torn.
 */
#pragma once

#include "fs/location.h"
#include "journal/undo_header.h"

struct mark {
    char *path;   /* of the undo copy, or empty; NULL if there is no mark */
    uint64_t id;  /* of that copy; zero if the mark is not understood */
    uid_t author; /* the owner of that copy */
    bool appends;
    off_t old_size, new_size;
    uint64_t old_checksum, new_checksum;
};

/* `fd` may be O_PATH. Fails if there is no mark: with EOPNOTSUPP, if there can be none. */
MUST_USE int mark_read(int fd, struct mark *mark);
/* Returns whether the file has taken the mark. */
bool mark_write(int fd, const struct mark *mark);
/* The same, for the copy at `path`, which may be NULL. The older formats have no mark. */
bool mark_set(int fd, const struct undo_header *header, const char *path, uid_t author);
/*
 * Returns whether a mark was removed. Sync that before the undo copy goes: on btrfs a power cut
 * would otherwise bring back the mark alone, and the file's next edit would look like a tear.
 */
bool mark_clear(int fd);
/* The same for a file whose facts are held, since it changes its change time. */
bool mark_clear_at(struct location *at);
/* Whether the file, open for reading, is known to be wholly old or wholly new. */
MUST_USE int mark_shows_whole(const struct mark *mark, int fd);
void mark_release(struct mark *mark);
