/*
 * Putting a set's record and its markers on disk, and taking them away.
 *
 *     record_begin, marker_place for each member, record_publish ... entry_remove of all
 *
 * The record appears only once every marker is on disk, and its removal is the commit point. So a
 * marker whose record is absent is of a write that either never began or has stood. The record is
 * locked for as long as its run lives.
 */
#pragma once

#include "journal/record_format.h"
#include "journal/undo_store.h"

/* A file of the journal that has its final name. All zeros stands for none. */
struct entry {
    struct directory *directory;
    char *name;
};

struct record_writer {
    struct bytes content; /* the caller's to fill */
    struct directory *home;
    struct marker marker;
    struct tempfile last_marker; /* which the next can be a hard link to */
    struct entry record;
    int lock;
};

#define RECORD_WRITER_INIT ((struct record_writer){.last_marker = TEMPFILE_INIT, .lock = -1})

/* A member's marker lies beside its undo copy, if it has one, and otherwise beside itself. */
struct temp_name marker_name(const struct location *at, const struct undo_copy *copy);
struct temp_name record_name(const struct digest *record);
/* How `from` refers to a directory. */
MUST_USE int dir_ref_of(struct directory *directory, const struct directory *from,
                        struct dir_ref *dir_ref);
/* Whether a marker of this owner counts for the member. */
bool marker_is_trusted(const struct user *caller, const struct location *at, bool in_place,
                       uid_t owner);

/* `content` is complete, and is to lie in `home`. */
MUST_USE int record_begin(struct record_writer *writer);
/* `copy` is NULL unless the member is written in place. */
MUST_USE int marker_place(struct journal *journal, struct record_writer *writer,
                          const struct location *at, const struct undo_copy *copy,
                          struct entry *marker);
/* `at` is the member in whose marker's directory the record lies. */
MUST_USE int record_publish(struct journal *journal, struct record_writer *writer,
                            const struct location *at);
void record_writer_release(struct record_writer *writer);

/* The removal is on disk after the next sync_directories(). Twice is harmless. */
MUST_USE int entry_remove(struct journal *journal, struct entry *entry);
/* Leaves the file where it is. */
void entry_release(struct entry *entry);
