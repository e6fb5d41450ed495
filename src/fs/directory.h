/*
 * The directories that a run works in. Each is opened once, however many files lie in it, and stays
 * open until the table is released, so a pointer to one stands for that directory and no other.
 */
#pragma once

#include "fs/abilities.h"

struct directory {
    int fd;     /* O_PATH */
    char *path; /* as the caller would name it, whatever the root of the walk */
    struct node node;
    struct abilities can;
    size_t serial;             /* how many were opened before it */
    struct directory *made_in; /* its parent, if this run made it */

    size_t lookers; /* how many targets are about to look for names of ours here */
    bool listed;    /* so `hidden` is good */
    char **hidden;  /* the names that began with the prefix, in order */
    size_t hidden_count;

    /* For fs/sync.c. */
    bool dirty;
    bool removed; /* by this run, so there is nothing to sync, and a server would refuse */
    int sync_fd;  /* what to sync it through if it cannot be read, or -1 */
    bool known_readable;
    struct directory *next_dirty;
};

/* Start from all zeros. */
struct directories {
    void *index;
    const struct directory *last; /* that was added */
};

/* Takes over `fd`, which `object` describes. */
struct directory *directory_share(struct directories *table, int fd, const struct object *object);
/* NULL unless the table has it open. */
struct directory *directory_find(const struct directories *table, const struct node *node);
/* Returns NULL with errno set. `flags` may add O_NOFOLLOW. */
struct directory *directory_open(struct directories *table, const char *path, int flags);
/* Opens `path`, which may begin with "..", from `from` or else from "/". It follows no link. */
struct directory *directory_open_from(struct directories *table, const struct directory *from,
                                      const char *path);
/* The path for that call: "." if the two are the same. */
MUST_USE char *directory_path_between(const struct directory *from, const struct directory *to);
/*
 * Lists the names that begin with `prefix`, if that is cheaper than a few looks by each of its
 * `lookers`. Until the listing is forgotten, directory_look() sees no such name that is made since.
 */
void directory_list(struct directory *directory, const char *prefix);
void directory_forget_listing(struct directory *directory);
/* node_at(), for a name with that prefix. */
MUST_USE int directory_look(const struct directory *directory, const char *name, struct node *node);

/* How many directories, from this one up, this run has made. */
unsigned directory_made_depth(const struct directory *directory);
void directories_release(struct directories *table);
