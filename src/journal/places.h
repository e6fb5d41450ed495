/*
 * Where the files of a write can go when they cannot go beside the target, in order of preference.
 */
#pragma once

#include "fs/location.h"
#include "fs/tempfile.h"
#include "journal/journal.h"

enum place_kind {
    PLACE_BESIDE,
    PLACE_STATE,        /* $SAFEWRITE_STATE_DIR, /var/lib/safewrite or the XDG state directory */
    PLACE_SPARE_STATE,  /* /var/tmp/safewrite-UID, unless $SAFEWRITE_STATE_DIR is set */
    PLACE_MEMORY_STATE, /* /dev/shm/safewrite-UID, for what must stay off plain disks */
    PLACE_TMPDIR,
    PLACE_SHARED_MEMORY, /* /dev/shm, for the same */
    PLACE_MEMORY,
};

struct place {
    enum place_kind kind;
    struct directory *directory; /* NULL for memory */
};

/*
 * A state directory is made if `create`, and one that somebody else controls is EACCES. `at` may be
 * NULL, for a target that has no directory.
 */
MUST_USE int place_open(struct place *place, struct journal *journal, enum place_kind kind,
                        const struct location *at, bool create);
/* The same, to put the target's content there. A place that would expose that is EPERM. */
MUST_USE int place_open_for_content(struct place *place, struct journal *journal,
                                    enum place_kind kind, const struct location *at, bool create);
/* Whether a copy in `directory` would put a file from memory on a disk, or store it unencrypted. */
bool place_would_expose(const struct directory *directory, const struct location *at);
/* Another run may have made a state directory since we last looked. */
void places_forget(struct journal *journal);
const char *place_path(const struct place *place);
/* The name for a temporary file there. Many directories share every place but the first. */
struct temp_name place_name(const struct place *place, const struct location *at, const char *role);

/*
 * Creates a file there that only its owner can use. Where the file system imposes wider rights, and
 * they are not among those `tolerated`, that is EACCES.
 */
MUST_USE int place_create(const struct place *place, struct tempfile *file, struct temp_name name,
                          enum temp_naming naming, mode_t tolerated);
/* Whether errno, after one of the above, means "not here" as opposed to a fault. */
bool place_unusable(void);
