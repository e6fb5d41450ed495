/*
 * The bytes of a set's record, and of the marker that leads from each member to it.
 * docs/record-format.md is the specification. Only version 2 is written. Version 1 is read into the
 * same structures, and must stay readable for good.
 */
#pragma once

#include "base/bytes.h"
#include "fs/tempfile.h"
#include "journal/binding.h"

/* Two ways to a directory, from that of the file that says so. Either may be empty. */
struct dir_ref {
    const char *relative;
    const char *absolute; /* good only while the directory there has the binding */
    struct binding binding;
};

/* A further kind needs no new version: a release that does not know it leaves the record alone. */
enum member_kind {
    MEMBER_CREATED = 1,
    MEMBER_REPLACED = 2,
    MEMBER_IN_PLACE = 3, /* its undo copy says the rest */
    MEMBER_REMOVED = 4,
    MEMBER_DIRECTORY_MADE = 5,
    MEMBER_DIRECTORY_REMOVED = 6,
    MEMBER_KIND_LIMIT,
};

/* Whether the member's name holds nothing before the write, or nothing after it. */
static inline bool member_appears(enum member_kind kind)
{
    return kind == MEMBER_CREATED || kind == MEMBER_DIRECTORY_MADE;
}

static inline bool member_goes(enum member_kind kind)
{
    return kind == MEMBER_REMOVED || kind == MEMBER_DIRECTORY_REMOVED;
}

struct record_backup {
    const char *name; /* NULL if the member has no backup */
    const char *pending_name;
    struct dir_ref directory;
    struct stamp copy;
};

struct record_member {
    enum member_kind kind;
    struct dir_ref directory;
    const char *name;
    unsigned made_depth; /* how many directories, from its own up, were made for the set */
    struct stamp old, new;
    const char *kept_name; /* where the old file is until the commit; or empty */
    struct stamp kept;     /* read only: as `old`, unless version 1 has kept a copy */
    struct record_backup backup;
};

struct record {
    bool
        needs_commit; /* a script or a backup comes last, so even a set that is all new goes back */
    struct record_member *members;
    size_t count;
};

struct marker {
    struct digest record; /* of all its bytes */
    struct dir_ref directory;
    char digits[TEMP_ID_DIGITS + 1]; /* in the record's name; empty in version 1 */
    struct binding self;             /* of the marker's own file, which a copy of it lacks */
};

enum record_validity {
    RECORD_VALID,
    RECORD_FOREIGN,
    RECORD_NEWER_VERSION,
    RECORD_DAMAGED,
};

/* Each adds to `out`, which starts as all zeros. No two records that were begun are alike. */
void record_encode_start(struct bytes *out, bool needs_commit);
void record_encode_member(struct bytes *out, const struct record_member *member);
void record_encode_end(struct bytes *out);
void marker_encode(struct bytes *out, const struct marker *marker);

/*
 * Version 2 is stored as one line that begins with "#", which a program that reads every file in
 * its directory takes for a comment. The second converts in place, and leaves bytes of another form
 * as they are.
 */
MUST_USE int record_write_wrapped(int fd, const struct bytes *bytes);
void record_unwrap(struct bytes *bytes);

/* The strings that these give point into `in`. */
enum record_validity record_decode(const struct bytes *in, struct record *record);
enum record_validity marker_decode(const struct bytes *in, struct marker *marker);
void record_release(struct record *record);

struct temp_name record_name(const struct marker *marker);
/* The file whose removal commits the write. In version 1 that is the record itself. */
struct temp_name record_flag_name(const struct marker *marker);
