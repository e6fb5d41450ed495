/* What an undo copy says about its write, whichever version it has. */
#pragma once

#include "journal/binding.h"

enum {
    UNDO_VERSION = 3,
    UNDO_BLOCK = 4096
};

enum undo_kind {
    UNDO_OVERWRITE = 1,
    UNDO_APPEND = 2,
};

struct undo_header {
    enum undo_kind kind;
    unsigned version;
    off_t size;   /* of the header itself */
    uint64_t id;  /* its checksum, which no other copy has */
    bool partial; /* it leaves out the blocks that the write does not change */
    struct binding binding;
    off_t old_size, new_size;
    struct attributes before, after;
    uint64_t seed;        /* of the digests, so that others cannot aim at one */
    uint64_t tail_digest; /* for an append: of the old content's last bytes */
    uint64_t body_checksum;

    /* Zero before version 3. */
    uint64_t device, volume;
    uint64_t acl;                        /* see acl_fingerprint() */
    uint64_t old_checksum, new_checksum; /* for an append: 0, and that of what is added */
};
