/*
 * The copy that a --validate script is given, so that nothing it does can change what is written.
 *
 * The copy has the target's name, and the identity that the target is to have. It lies in a hidden
 * directory beside the target, among links to the target's siblings, so that relative includes work
 * and a reader of *.conf does not see it. If it would let in somebody whom the target keeps out, or
 * has to lie elsewhere, only the caller can enter that directory.
 */
#pragma once

#include "fs/tempdir.h"
#include "write/update.h"

struct validation_copy {
    char *path;
    int input; /* open for reading, at its start */

    /* The directory, which serves one target after another. */
    struct tempdir directory;
    const struct directory *home; /* whose names are linked in it, or NULL */
    bool is_beside;
    bool must_hide; /* it was made for a copy that would let too many in */
    bool is_stuck;  /* a link could not be removed, so trying elsewhere would only leave more */
    char **siblings;
    size_t sibling_count;
    int watcher; /* an inotify descriptor, or -1 */
    struct validation_copy *next_spare;
};

/* Returns NULL with errno set. `identity` is changed to what the copy could be given. */
MUST_USE struct validation_copy *validation_copy_make(struct update *update,
                                                      struct identity *identity);
/* From now on, a read is seen even if it leaves the offset of `input` at the start. */
void validation_copy_watch(struct validation_copy *copy);
bool validation_copy_was_read(const struct validation_copy *copy);
/* Removes the file, and keeps its directory for the next target that has the same home. */
void validation_copy_retire(struct validation_copy *copy, struct context *context);
void validation_copies_release(struct context *context);
