#include "fs/id_map.h"

#include "base/fd.h"
#include "base/text.h"

#include <stdlib.h>

void id_map_add(struct id_map *map, const char *lines, enum id_side side)
{
    for (char *end = NULL;; lines = end) {
        const uint32_t inner = (uint32_t)strtoull(lines, &end, 10);
        const uint32_t outer = (uint32_t)strtoull(end, &end, 10);
        const uint32_t count = (uint32_t)strtoull(end, &end, 10);
        if (count == 0)
            return;
        map->ranges = resize(map->ranges, map->count + 1, sizeof *map->ranges);
        map->ranges[map->count++] = (struct id_range){side == ID_INNER ? inner : outer, count};
    }
}

int id_map_read(int directory, const char *name, enum id_side side, struct id_map *map)
{
    char lines[ID_MAP_TEXT_SIZE];
    if (read_small_file_at(directory, name, lines, sizeof lines) < 0)
        return -1;
    id_map_add(map, lines, side);
    return 0;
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
