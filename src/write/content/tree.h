/* Listing all that lies under a directory, without following a link or being led out of it. */
#pragma once

#include "write/target.h"

struct tree_item {
    char *relative; /* to the top */
    mode_t mode;
    dev_t device;
    ino_t inode;
    struct timespec born;
    const struct tree_directory *directory; /* that holds it */
};

/* All but the directories, in the order of their paths. Start from all zeros. */
struct tree {
    struct tree_item *items;
    size_t count;
};

/* Keeps the directories that items point to, for as long as they are needed. */
struct tree_directories {
    struct tree_directory **all;
    size_t count;
};

/*
 * `top` is a descriptor of the directory, and `path` names it in messages. After a failure, `error`
 * has the first, and `tree` has all that could be listed.
 */
bool tree_list(int top, const char *path, struct tree *tree, struct tree_directories *directories,
               struct error *error);
/*
 * Opens an item for reading, and describes it in `node`. No link below `top` is followed: a file's
 * number can pass to another file, so it cannot show where a link has led. ESTALE means that its
 * path now crosses a link, or leads to something with another number or birth time.
 */
MUST_USE int tree_open(int top, const struct tree_item *item, struct node *node);
/* Records errno as the reason why the item cannot be treated as `verb` says. Returns false. */
bool tree_fail(struct error *error, const char *verb, const char *top,
               const struct tree_item *item);
MUST_USE char *tree_item_path(const char *top, const struct tree_item *item);
/* The last name of an item. */
const char *tree_item_name(const struct tree_item *item);
void tree_release(struct tree *tree);
void tree_directories_release(struct tree_directories *directories);
