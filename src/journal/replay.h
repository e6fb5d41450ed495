/* Using the undo copy of a dead run: what it says of its file, and making the file whole by it. */
#pragma once

#include "journal/undo_store.h"

struct finding {
    const char *flaw; /* why the copy says nothing of the file; or NULL, and `verdict` is good */
    enum undo_verdict verdict;
    const char
        *obstacle;     /* why the old content must not go back, as a clause on the file; or NULL */
    bool would_expose; /* that is the obstacle */
};

/*
 * The file is open, and so is the copy if it can be. With `forcing`, a fellow writer's is used
 * too.
 */
MUST_USE int replay_examine(const struct user *caller, const struct location *at,
                            const struct undo_copy *copy, bool forcing, struct finding *finding);

enum replay_goal {
    REPLAY_KEEP_OLD,
    REPLAY_KEEP_NEW,
    REPLAY_RESTORE,
};

/*
 * Leaves the file whole and synced. `*wanted` gets the attributes that the copy asks for, which the
 * file may not have been given.
 */
MUST_USE int replay(struct journal *journal, struct location *at, struct undo_copy *copy,
                    enum replay_goal goal, struct attributes *wanted);
/*
 * Saves what the copy holds of the old content as a plain file, and sets `*saved` to its path.
 * Where that cannot be done, the copy itself is saved if `in_any_form`, and otherwise nothing is.
 */
MUST_USE int replay_save_old(struct journal *journal, const struct location *at,
                             struct undo_copy *copy, bool in_any_form, char **saved);
