#include "fs/id_map.h"

#include "base/fd.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_OVERFLOW_ID = 65534
};

void id_map_add(struct id_map *map, const char *lines)
{
    for (char *end = NULL;; lines = end) {
        (void)strtoull(lines, &end, 10);
        const uint32_t first = (uint32_t)strtoull(end, &end, 10);
        const uint32_t count = (uint32_t)strtoull(end, &end, 10);
        if (count == 0)
            return;
        map->ranges = resize(map->ranges, map->count + 1, sizeof *map->ranges);
        map->ranges[map->count++] = (struct id_range){first, count};
    }
}

bool id_map_holds(const struct id_map *map, uint32_t id)
{
    for (size_t i = 0; i < map->count; i++)
        if (id >= map->ranges[i].first && id - map->ranges[i].first < map->ranges[i].count)
            return true;
    return false;
}

void id_map_release(struct id_map *map)
{
    free(map->ranges);
    *map = (struct id_map){0};
}

uint32_t id_overflow(const char *kind)
{
    AUTO_FREE char *path = text_format("/proc/sys/kernel/overflow%s", kind);
    char number[16];
    return read_small_file(path, number, sizeof number) == 0 ? (uint32_t)strtoul(number, NULL, 10)
                                                             : DEFAULT_OVERFLOW_ID;
}
