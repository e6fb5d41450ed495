/*
 * Where undo copies live, whose they are, and whether their run is still going.
 *
 * A copy gets its name only once it is whole and on disk, and its run holds a lock on it or on its
 * target. So a copy that is found unlocked, under the target's lock, is from a dead run, and one
 * that does not check out was harmed later.
 */
#pragma once

#include "journal/places.h"
#include "journal/undo_format.h"

struct undo_copy {
    int fd; /* for reading; -1 if the caller may not, it is closed for now, or there is no copy */
    struct directory *directory; /* NULL if the copy has no name */
    char *path;
    const char *name; /* the end of `path` */
    uid_t owner;
    bool closed_to_others; /* but for what the mount imposes */
    bool trusted;          /* it is the caller's, root's or the target owner's */
    bool authentic;        /* only root or the caller can have put it there */
};

#define UNDO_COPY_INIT ((struct undo_copy){.fd = -1})

struct undo_list {
    struct undo_copy *copies; /* of dead runs; a later run's comes first */
    size_t count;
    bool any_live;
};

/* Finds the copies for the regular file at `at`, but for any that a stranger has planted. */
MUST_USE int undo_find(struct journal *journal, struct location *at, struct undo_list *list);
void undo_list_release(struct undo_list *list);

/*
 * Saves a copy in the first place that takes it, which may be one that does not outlive the run.
 * `header` lacks only the binding and what undo_write() adds. The copy's name is on disk after the
 * next sync_directories().
 */
MUST_USE int undo_save(struct journal *journal, struct location *at, int input,
                       struct undo_header *header, struct undo_copy *copy);
/* Opens a copy whose descriptor was closed to save one. */
MUST_USE int undo_reopen(struct undo_copy *copy);
/* The removal is on disk after the next sync_directories(). */
MUST_USE int undo_remove(struct journal *journal, struct undo_copy *copy);
void undo_copy_release(struct undo_copy *copy);
