/*
 * Where the files of a write can go when they cannot go beside the target, in order of preference.
 */
#pragma once

#include "access/user.h"
#include "fs/tempfile.h"
#include "fs/walk.h"

enum place_kind {
    PLACE_BESIDE,
    PLACE_STATE,       /* $SAFEWRITE_STATE_DIR, /var/lib/safewrite or the XDG state directory */
    PLACE_SPARE_STATE, /* /var/tmp/safewrite-UID, unless $SAFEWRITE_STATE_DIR is set */
    PLACE_TMPDIR,
    PLACE_MEMORY,
};

struct place {
    enum place_kind kind;
    int fd;
    char *path;
    bool keeps_names; /* append-only: a temporary name would be there for good */
};

#define PLACE_INIT ((struct place){.fd = -1})

/*
 * Opens a place, releasing what `place` held. A state directory is made if `create`, and one that
 * somebody else controls is EACCES. `walk` may be NULL, for a target that has no directory.
 */
MUST_USE int place_open(struct place *place, enum place_kind kind, const struct user *caller,
                        const struct walk *walk, bool create);
void place_release(struct place *place);

/*
 * Creates a file there that only its owner can use. Where the file system imposes wider rights, and
 * they are not among those `tolerated`, that is EACCES.
 */
MUST_USE int place_create(const struct place *place, struct tempfile *file, struct temp_name name,
                          enum temp_naming naming, mode_t tolerated);
/* Whether errno, after one of the above, means "not here" as opposed to a fault. */
bool place_unusable(void);
