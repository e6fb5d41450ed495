/* The file that is to take the target's name: beside it, whole, and with its final identity. */
#pragma once

#include "write/update.h"

struct new_file {
    struct tempfile *file; /* the stage's, or `own` */
    struct tempfile *own;  /* or NULL */

    /* For write/op/rename.c. */
    struct stamp stamp;
    struct kept_file *kept;
};

/* Points `file` at `own`, for a file that the stage cannot become. */
void new_file_use_own(struct new_file *made);
/* For a name that holds no regular file. Fills the plan's identity. */
bool new_file_create(struct update *update, struct new_file **made);
/* For a file. Adds to the plan's obstacles what only an attempt can show. */
bool new_file_try_replacement(struct update *update, struct new_file **made);
/* Hands the file over to be synced and closed, and leaves in the plan what it has become. */
bool new_file_seal(struct update *update, struct new_file *made);
/* Records errno as the reason why it could not be made, or sets `moved`. Returns false. */
bool new_file_fail(struct target *target);
/* `kept` has been dealt with. */
void new_file_free(struct new_file **made);

void identity_apply_request(const struct target *target, struct identity *identity);
/* A new file keeps the `identity` that its directory gave it, with the mode that `>` would give. */
void identity_of_creation(const struct update *update, struct identity *identity);
