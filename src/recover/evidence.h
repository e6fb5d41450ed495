/* What earlier runs have left for one name, and where its marker leads. Nothing is changed. */
#pragma once

#include "journal/record_store.h"

struct found_marker {
    struct journal_file entry; /* none if there is none, or only a stranger's */
    struct node node;
    struct bytes bytes;
    struct marker content;
    char *objection; /* why it cannot be followed, as a clause; or NULL */
};

struct evidence {
    struct undo_list undo;
    struct mark mark;
    bool torn; /* by its mark, while no undo copy is to be found */
    struct found_marker marker;
    struct undo_copy *copy; /* in `undo`: the one that the marker lies beside, or NULL */
};

/*
 * `at` is at a name in a directory that exists, and may be opened. `evidence` starts as all
 * zeros.
 */
MUST_USE int evidence_find(struct journal *journal, struct location *at, struct evidence *evidence);
/* The same without a look at the mark, which costs more while the file is not open. */
MUST_USE int evidence_find_by_name(struct journal *journal, struct location *at,
                                   struct evidence *evidence);
/* Only the marker that lies beside the name. */
MUST_USE int evidence_find_marker(struct journal *journal, struct location *at,
                                  struct evidence *evidence);
bool evidence_any(const struct evidence *evidence);
void evidence_release(struct evidence *evidence);
void found_marker_release(struct found_marker *marker);
/* Whether it is the file that its run made, as opposed to a copy. */
bool marker_is_original(const struct found_marker *marker);
/* Whether its name still holds these bytes. A later write of the member uses the same name. */
bool marker_is_unchanged(const struct found_marker *marker);

enum dir_way {
    DIR_RELATIVE,
    DIR_ABSOLUTE,
    DIR_WAYS,
};

/* Returns NULL with errno set: to ESTALE if another directory has the absolute path. */
struct directory *dir_ref_open(struct journal *journal, struct dir_ref ref, enum dir_way way,
                               struct directory *from);
/* Whether that errno only means that the directory is not there. */
bool dir_is_absent(void);
/* Says so, as a clause. */
MUST_USE char *dir_ref_explain(struct journal *journal, struct dir_ref ref, struct directory *from);
/* Sets `*home` to the directory where the marker finds a record, or to NULL. */
MUST_USE int marker_find_home(struct journal *journal, const struct found_marker *marker,
                              struct directory **home);

enum record_state {
    RECORD_GONE,    /* and not merely out of reach, so the write is over */
    RECORD_LIVE,    /* its run holds a lock on `fd` */
    RECORD_IDLE,    /* the write never began, or is over */
    RECORD_PENDING, /* its flag stands */
    RECORD_UNUSABLE,
};

struct found_record {
    enum record_state state;
    struct directory *home;          /* NULL if it cannot be found */
    struct journal_file entry, flag; /* each is set if it is there, and has the marker's owner */
    struct node node;
    int fd;
    struct bytes bytes;
    struct record record;
    char *objection; /* why it is unusable */
};

#define FOUND_RECORD_INIT ((struct found_record){.fd = -1})

/* Follows the marker. That costs the same however long the record is. */
MUST_USE int record_find(struct journal *journal, const struct found_marker *marker,
                         struct found_record *found);
/* Reads one that is idle or pending, which may show that it is gone or unusable after all. */
MUST_USE int record_read(struct journal *journal, const struct found_marker *marker,
                         struct found_record *found);
void found_record_release(struct found_record *found);

enum recovery_need {
    RECOVERY_NOT_NEEDED,
    RECOVERY_RUN_IS_LIVE, /* a run is at work on it */
    RECOVERY_NEEDED,
};

/* What the end of `walk` needs, as far as that can be told without its lock. */
enum recovery_need recovery_need_of(const struct user *caller, const struct walk *walk);
