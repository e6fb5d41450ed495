/* The working files in a directory, each with the file that it belongs to. */
#pragma once

#include "fs/directory.h"

struct leftover {
    char *name;        /* NULL for a file that is listed only because all are */
    char *file;        /* the file's name, or else its stem; NULL if not even that is known */
    bool is_evidence;  /* an undo copy, a marker, a record or its flag */
    struct node *node; /* of what was listed as evidence; otherwise NULL */
};

/* In the order of `file`, with those that have none last. Start from all zeros. */
struct leftovers {
    struct leftover *items;
    size_t count;
};

/* Whether it is the marker that lies beside a member, and begins with that one's stem. */
bool name_is_marker(const char *name);
bool name_is_evidence(const char *name);
/* With `all_files`, every regular file is listed. */
MUST_USE int leftovers_list(int directory, const struct abilities *can, bool all_files,
                            struct leftovers *leftovers);
/* The index of the first item that belongs to another file than the one at `index`. */
size_t leftovers_next_file(const struct leftovers *leftovers, size_t index);
/*
 * For evidence that no recovery of its file has accounted for: whether it is still as it was
 * listed, and no living run can be seen to need it.
 */
bool leftover_is_orphan(const struct leftover *leftover, int directory,
                        const struct abilities *can);
/* Whether it is a record whose write never began or is over, so that it holds nothing of value. */
bool leftover_is_idle_record(const struct leftover *leftover, int directory);
void leftovers_release(struct leftovers *leftovers);
