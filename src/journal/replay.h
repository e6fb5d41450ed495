/* Using the undo copy of a dead run: what it says of its file, and making the file whole by it. */
#pragma once

#include "journal/undo_store.h"

struct finding {
    struct undo_header header;
    enum undo_verdict verdict;
    const char *objection; /* why the copy must not be replayed, or NULL */
    bool outlived;         /* it is for an earlier file that had this inode number */
    bool cut_since;        /* it is for an append, and the file has lost even its old end */
    bool added_since;      /* it is for an append that is whole, with more behind it */
};

/* With `forcing`, the copy of another user who may write the file is used too, for its content. */
MUST_USE int replay_investigate(const struct location *at, const struct undo_copy *copy,
                                bool forcing, struct finding *finding);
/*
 * Leaves the file wholly new if `keep_new`, and otherwise wholly old, and synced. `goal` gets the
 * attributes that the copy asks for, which the file may not have been given.
 */
MUST_USE int replay(struct journal *journal, struct location *at, const struct undo_copy *copy,
                    struct finding *finding, bool keep_new, struct attributes *goal);
