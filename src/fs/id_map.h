/* The uids or gids that a user namespace, or an idmapped mount, maps to. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct id_range {
    uint32_t first, count;
};

/* Start from all zeros. */
struct id_map {
    struct id_range *ranges;
    size_t count;
};

/* Adds the outer ids of each line "INNER OUTER COUNT", as in /proc/PID/uid_map. */
void id_map_add(struct id_map *map, const char *lines);
bool id_map_holds(const struct id_map *map, uint32_t id);
void id_map_release(struct id_map *map);

/* What an id reads as where it is not mapped. `kind` is "uid" or "gid". */
uint32_t id_overflow(const char *kind);
