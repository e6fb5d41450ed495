/* The uids or gids that a user namespace, or an idmapped mount, maps to. */
#pragma once

#include "base/memory.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    DEFAULT_OVERFLOW_ID = 65534,
    ID_MAP_TEXT_SIZE = 340 * 33 + 1 /* the kernel allows 340 lines, of three numbers each */
};

/* The columns of a line "INNER OUTER COUNT", as in /proc/PID/uid_map. */
enum id_side {
    ID_INNER,
    ID_OUTER,
};

struct id_range {
    uint32_t first, count;
};

/* Start from all zeros. */
struct id_map {
    struct id_range *ranges;
    size_t count;
};

/* Adds the ids on one side of each line. */
void id_map_add(struct id_map *map, const char *lines, enum id_side side);
MUST_USE int id_map_read(int directory, const char *name, enum id_side side, struct id_map *map);
bool id_map_holds(const struct id_map *map, uint32_t id);
void id_map_release(struct id_map *map);

/* What an id reads as where it is not mapped. `kind` is "uid" or "gid". */
uint32_t id_overflow(const char *kind);
