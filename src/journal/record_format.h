/*
 * The bytes of a set's record, and of the marker that leads from each member to it.
 * docs/record-format.md is the specification. Version 1 must stay readable for good.
 */
#pragma once

#include "base/bytes.h"
#include "journal/binding.h"

/* A directory, by its path and its binding. An empty path means that of the file that says so. */
struct dir_ref {
    const char *path;
    struct binding binding;
};

enum member_kind {
    MEMBER_CREATED = 1,
    MEMBER_REPLACED = 2,
    MEMBER_IN_PLACE = 3, /* its undo copy says the rest */
};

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
    const char *kept_name; /* where the old file is while the new one has its name; or empty */
    struct stamp kept;     /* as `old`, unless that is a copy */
    struct record_backup backup;
};

struct record {
    bool needs_commit; /* even if every member is new, the write has not stood */
    struct record_member *members;
    size_t count;
};

struct marker {
    struct digest record; /* of all its bytes */
    struct dir_ref directory;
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
void marker_encode(struct bytes *out, const struct marker *marker);

/* The strings that these give point into `in`. */
enum record_validity record_decode(const struct bytes *in, struct record *record);
enum record_validity marker_decode(const struct bytes *in, struct marker *marker);

void record_release(struct record *record);
