/*
 * Where undo copies live, whose they are, and whether their run is still going.
 *
 * A copy gets its name only once it is whole and on disk, and its run holds a lock on it. So a copy
 * that is found unlocked is from a dead run, and one that does not check out was harmed later.
 */
#pragma once

#include "write/places.h"
#include "write/stage.h"
#include "write/undo_format.h"

struct undo_copy {
    int fd;        /* for reading; -1 if the caller may not, or there is no copy */
    int directory; /* -1 if the copy has no name */
    char *path;
    const char *name; /* the end of `path` */
    uid_t owner;
    bool replayable; /* it is private, and the caller's, root's or the target owner's */
    bool authentic;  /* only root or the caller can have put it there */
};

#define UNDO_COPY_INIT ((struct undo_copy){.fd = -1, .directory = -1})

struct undo_list {
    struct undo_copy *copies; /* of dead runs; a later run's comes first */
    size_t count;
    bool any_live;
};

/* Finds the copies for the regular file of `walk`, but for any that a stranger has planted. */
MUST_USE int undo_find(const struct user *caller, const struct walk *walk, struct undo_list *list);
void undo_list_release(struct undo_list *list);
/* Whether a dead run has left a copy for the file. Changes nothing. */
bool undo_left_behind(const struct user *caller, const struct walk *walk);

/* Which file an open one is. */
struct undo_binding undo_binding_of(int fd, const struct node *node);
bool undo_binding_matches(struct undo_binding recorded, struct undo_binding actual);

/*
 * Saves a copy, durably, in the first place that takes it. `file` describes the target, and
 * `header` is complete but for what undo_write() adds. Warns if the copy would not outlive a kill.
 */
bool undo_save(struct job *job, const struct target *target, const struct node *file,
               const struct stage *stage, struct undo_header *header, struct undo_copy *copy);
/* Removes a copy, or warns that it stays. Fails only if the removal cannot be synced. */
MUST_USE int undo_drop(struct job *job, const struct undo_copy *copy);
void undo_copy_release(struct undo_copy *copy);
