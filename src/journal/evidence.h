/* What earlier runs have left for one target, and where its marker leads. Nothing is changed. */
#pragma once

#include "journal/record_store.h"

struct evidence {
    struct undo_list undo;
    struct entry marker;          /* none if there is none, or only a stranger's */
    const struct undo_copy *copy; /* in `undo`: the one that the marker lies beside, or NULL */
    uid_t owner;                  /* of the marker */
    struct bytes bytes;
    struct marker content;
    char *objection; /* why the marker cannot be followed, as a clause; or NULL */
};

/* `at` is at a name in a directory that exists. `evidence` starts as all zeros. */
MUST_USE int evidence_find(struct journal *journal, struct location *at, struct evidence *evidence);
bool evidence_any(const struct evidence *evidence);
void evidence_release(struct evidence *evidence);

enum record_state {
    RECORD_GONE, /* the write never began, or has stood */
    RECORD_LIVE, /* its run holds a lock on `fd` */
    RECORD_LEFT,
    RECORD_UNUSABLE, /* see `objection` */
};

struct found_record {
    enum record_state state;
    struct directory *home; /* NULL if it cannot be found */
    struct entry entry;     /* set if the file is there, and has the marker's owner */
    int fd;
    struct bytes bytes;
    struct record record;
    char *objection;
};

#define FOUND_RECORD_INIT ((struct found_record){.fd = -1})

/* Follows the marker. */
MUST_USE int record_find(struct journal *journal, const struct evidence *evidence,
                         struct found_record *found);
void found_record_release(struct found_record *found);

/* The directory that `from` refers to. If it is not to be found, says why and returns NULL. */
struct directory *dir_ref_open(struct journal *journal, struct dir_ref dir_ref,
                               struct directory *from, char **objection);

/* Whether a dead run has left something to recover for the end of `walk`. */
bool recovery_is_needed(const struct user *caller, const struct walk *walk);
