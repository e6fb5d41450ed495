/*
 * Listing all that lies under a directory. No link below it is followed, unless --dereference asks
 * for that, and then only as the policy on links allows.
 */
#pragma once

#include "write/target.h"

/* Each step of a run walks every path from its start, so the work grows with the depth squared. */
enum {
    TREE_DEEPEST = 256
};

struct tree_top {
    struct directory directory; /* only `fd`, and a `path` for messages */
    const struct write_request *request;
    struct context *context;
    bool is_target; /* it is listed for --delete, so no link is followed and no other mount entered
                     */
};

struct tree_item {
    char *relative; /* to the top; NULL for the top itself */
    char *link;     /* the text of a link in a source, or NULL */
    mode_t mode;
    bool is_followed; /* its name is a link, and the rest describes what that leads to */
    uid_t uid;
    dev_t device;
    ino_t inode;
    struct timespec born;             /* where that is unknown, the time of its content */
    struct tree_directory *directory; /* that holds it */
    struct tree_directory *itself;    /* for a directory that was entered; or NULL */
};

/* In the order of their paths. Start from all zeros. */
struct tree {
    struct tree_item *items;
    size_t count;
    char **working; /* the paths of runs' working files, which are no items; also in order */
    size_t working_count;
};

/* Keeps the directories that items point to, for as long as they are needed. */
struct tree_directories {
    struct tree_directory **all;
    size_t count;
};

/* Takes over `fd`. */
MUST_USE struct tree_top *tree_top_new(int fd, const char *path,
                                       const struct write_request *request,
                                       struct context *context);
void tree_top_free(struct tree_top *top);

/* What is excluded, or is another mount in a target, is left out, and makes its directory stay. */
bool tree_list(struct tree_top *top, struct tree *tree, struct tree_directories *directories,
               struct error *error);
/*
 * Opens an item for reading, and describes it in `node`; or returns -1 and fills `error`. It fails
 * if the path now crosses a link that is not to be followed, or leads to another file.
 */
MUST_USE int tree_open(struct tree_top *top, const struct tree_item *item, struct node *node,
                       struct error *error);

/* Returns NULL if there is none. */
const struct tree_item *tree_find(const struct tree *tree, char *relative);
bool tree_item_is(const struct tree_item *item, const struct node *node);
MUST_USE char *tree_item_path(const char *top, const struct tree_item *item);
/* The last name of an item. */
const char *tree_item_name(const struct tree_item *item);
/* Marks it, and all that lie above it. */
void tree_directory_stays(struct tree_directory *directory);

void tree_item_release(struct tree_item *item);
void tree_release(struct tree *tree);
void tree_directories_release(struct tree_directories *directories);
