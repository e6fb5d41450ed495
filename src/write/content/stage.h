/*
 * Content, whole, in a private file. Nothing is done to the target before this exists, which is why
 * a pipeline may read the file that it writes.
 */
#pragma once

#include "fs/flusher.h"
#include "write/target.h"

struct stage {
    struct tempfile file;
    off_t size;
    struct running_hash *hash; /* of the first bytes, or NULL */
    bool complete;
    bool promotable;  /* it lies beside the target, untouched, and could become the new file */
    bool will_rename; /* and most likely will */
    bool write_back;  /* and is to be synced, so the disk may as well start on it */
    bool parks;       /* it is closed between steps */
};

#define STAGE_INIT ((struct stage){.file = TEMPFILE_INIT})

/* Whether a stage that is made under the target's lock gives up its descriptors between steps. */
bool stage_may_park(const struct target *target);
/* `for_this_lock` if it is made under the target's lock, and discarded before that is released. */
bool stage_create(struct stage *stage, struct target *target, bool for_this_lock);
/* Adds all that `input` gives, up to --max-size, and completes the stage. */
bool stage_take_all(struct stage *stage, struct target *target, int input);
bool stage_take_bytes(struct stage *stage, struct target *target, const struct bytes *bytes);
void stage_complete(struct stage *stage, const struct target *target);

/* The same a read at a time, for an input that is one of several to wait for. */
struct intake {
    struct stage *stage;
    struct target *target;
    char *buffer;
    struct flusher flusher;
    bool drops; /* part of the stage has left the page cache */
};

struct intake intake_start(struct stage *stage, struct target *target);
bool intake_read(struct intake *intake, int input, bool *ended);
void intake_release(struct intake *intake);

/* A descriptor to read it through, which the stage goes on owning. */
MUST_USE int stage_reader(struct stage *stage);
/* Of a complete stage. No byte is hashed twice. */
MUST_USE int stage_digest(struct stage *stage, struct digest *digest);
/* Between steps: gives its descriptors up, if they are dear. */
MUST_USE int stage_park(struct stage *stage);
/* Frees a part that has been used, and that the disk need never see. */
void stage_give_up_part(const struct stage *stage, off_t offset, off_t length);
/* Fails if a disk error may have turned part of what was read back into zeros. */
MUST_USE int stage_check_intact(struct stage *stage, const struct syncer *syncer);
void stage_release(struct stage *stage);
