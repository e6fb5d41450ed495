/*
 * Putting a set's record, its markers and its flag on disk, and taking them away:
 *
 *     record_publish, marker_place for each member, record_raise_flag
 *     journal_file_remove of the flag, of each marker, and of the record
 *
 * The flag stands while members may differ from what they were, and its removal is the commit
 * point. The record outlives every marker, so a marker that finds no record has been parted from
 * it. The record is locked for as long as its run lives.
 */
#pragma once

#include "journal/record_format.h"
#include "journal/undo_store.h"

enum {
    SHARED_MARKERS = 16
};

/* A file of the journal that has its final name. All zeros stands for none. */
struct journal_file {
    struct directory *directory;
    char *name;
};

struct record_writer {
    struct bytes content; /* the caller's to fill */
    struct directory *home;
    struct marker marker;
    struct journal_file record, flag;
    int lock;

    /* The latest markers. One that has the same way to the record can be a hard link to these. */
    struct {
        char *way;
        struct tempfile file;
    } shared[SHARED_MARKERS];
    size_t shared_count;
};

#define RECORD_WRITER_INIT ((struct record_writer){.lock = -1})

/* A member's marker lies beside its undo copy, if it has one, and otherwise beside itself. */
struct temp_name marker_name(const struct location *at, const struct undo_copy *copy);
/* Sets the digits that the record's name usually has, if it lies in `home` for the member `at`. */
void record_name_after(struct marker *marker, const struct directory *home,
                       const struct location *at);
/* How `from` refers to a directory. `*way` is the caller's to free, once `ref` has been used. */
MUST_USE int dir_ref_of(struct directory *directory, const struct directory *from,
                        struct dir_ref *ref, char **way);

/* `at` is the member in whose marker's directory, `home`, the record is to lie. */
MUST_USE int record_publish(struct journal *journal, struct record_writer *writer,
                            const struct location *at);
/* `copy` is NULL unless the member is written in place. */
MUST_USE int marker_place(struct journal *journal, struct record_writer *writer,
                          const struct location *at, const struct undo_copy *copy,
                          struct journal_file *marker);
/* Closes the markers, once all are placed. */
void markers_close(struct record_writer *writer);
/* First syncs every directory that has changed. The flag is on disk after the next such sync. */
MUST_USE int record_raise_flag(struct journal *journal, struct record_writer *writer);
/* Leaves the files where they are. */
void record_writer_release(struct record_writer *writer);

/* The removal is on disk after the next sync_directories(). Twice is harmless. */
MUST_USE int journal_file_remove(struct journal *journal, struct journal_file *entry);
/* Leaves the file where it is. */
void journal_file_release(struct journal_file *entry);
