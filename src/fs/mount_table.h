/* What only the table of mounts can tell about one of them. */
#pragma once

#include "fs/id_map.h"
#include "fs/root.h"

/* How an idmapped mount shows the ids of one kind. */
struct mount_ids {
    bool known;        /* Linux tells from 6.15 on */
    struct id_map map; /* those that can be stored through it */
    uint32_t overflow; /* what a stored id that it does not map reads as */
};

struct mount_entry {
    char *point; /* inside the root, or NULL if that is unknown */
    bool file_system_is_writable;
    bool idmapped;
    struct mount_ids uids, gids;
};

/* The entry for the mount of `fd`. It is looked up once, and lasts as long as the process. */
const struct mount_entry *mount_table_find(const struct root *root, int fd,
                                           const struct node *node);
