/*
 * Where undo copies live, whose they are, which file they are for, and whether their run is going.
 *
 * A copy gets its name only once it is whole and on disk, and its run holds a lock on it or on its
 * target. So a copy that is found unlocked, under the target's lock, is from a dead run, and one
 * that does not check out was harmed later.
 */
#pragma once

#include "journal/mark.h"
#include "journal/places.h"
#include "journal/trust.h"

#define UNDO_PREFIX TEMP_PREFIX "undo"

/* What a copy that a look has found has to do with the file. */
enum copy_claim {
    CLAIM_OWN,
    CLAIM_BY_CONTENT, /* only the inode number agrees, so it is the file's if it explains it */
    CLAIM_BORROWED,   /* it is the original's, and this is a copy or snapshot: it is only read */
    CLAIM_UNPROVEN, /* somebody may have moved it into this shared directory: it is not replayed */
};

struct undo_copy {
    int fd; /* for reading; -1 if the caller may not, it is closed for now, or there is no copy */
    struct directory *directory; /* NULL if the copy has no name */
    char *path;
    const char *name; /* the end of `path` */
    bool beside;      /* it lies in the directory of the name that the run has for the file */
    struct node node;
    struct undo_header header; /* good if `validity` is UNDO_VALID */

    /* Of one that was found. */
    bool usable; /* the caller can read it, and others cannot, but for what the mount imposes */
    enum undo_validity validity;
    char *target_name; /* from the header, or NULL */
    enum copy_trust trust;
    enum copy_claim claim;
    bool by_mark; /* only the file's mark has led to it */
};

#define UNDO_COPY_INIT ((struct undo_copy){.fd = -1})

struct undo_list {
    struct undo_copy *copies; /* of dead runs; a later run's comes first */
    size_t count;
    bool any_live;
};

/*
 * Finds the copies for the name at `at`, which has `mark`, but for any that a stranger has
 * planted.
 */
MUST_USE int undo_find(struct journal *journal, struct location *at, const struct mark *mark,
                       struct undo_list *list);
void undo_list_release(struct undo_list *list);

/*
 * Saves a copy in the first place that takes it, which may be one that does not outlive the run.
 * `copy->header` has the kind, the sizes and the attributes. The copy's name is on disk after the
 * next sync_directories().
 */
MUST_USE int undo_save(struct journal *journal, struct location *at, int input,
                       struct undo_copy *copy);
/*
 * Marks the file, open as `fd`, before its content changes. Returns whether it has taken the mark.
 * `is_mounted` says that it is the source of a bind mount.
 */
MUST_USE int undo_mark_file(const struct syncer *syncer, const struct undo_copy *copy, int fd,
                            bool is_mounted);
/* Opens a copy whose descriptor was closed to save one. Another file at its name is ENOENT. */
MUST_USE int undo_reopen(struct undo_copy *copy);
/* The removal is on disk after the next sync_directories(). A borrowed copy stays. */
MUST_USE int undo_remove(struct journal *journal, struct undo_copy *copy);
void undo_copy_release(struct undo_copy *copy);
