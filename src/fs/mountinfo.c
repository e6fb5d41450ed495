#include "fs/mountinfo.h"

#include "base/fd.h"

#define LIBBSD_NETBSD_VIS /* silences a notice about strnvis(), which is not used */

#include <bsd/vis.h>
#include <stdlib.h>
#include <string.h>

struct mountinfo mountinfo_open(int directory, const char *name)
{
    return (struct mountinfo){.stream = stream_open(directory, name)};
}

/* "ID PARENT DEVICE ROOT POINT OPTIONS ... - TYPE SOURCE FILE_SYSTEM_OPTIONS", with escapes. */
static bool parse_line(struct mountinfo *table)
{
    char *fields[6];
    char *rest = table->line;
    rest[strcspn(rest, "\n")] = '\0';
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        fields[i] = strsep(&rest, " ");
    const char *last = rest != NULL ? strrchr(rest, ' ') : NULL;
    char *type = rest != NULL ? strstr(rest, "- ") : NULL;
    if (type == NULL || strunvis(fields[3], fields[3]) < 0 || strunvis(fields[4], fields[4]) < 0)
        return false;
    table->id = strtoull(fields[0], NULL, 10);
    table->device = fields[2];
    table->root = fields[3];
    table->point = fields[4];
    type += strlen("- ");
    table->type = strsep(&type, " ");
    table->options = fields[5];
    table->file_system_options = last + 1;
    return true;
}

/* The kernel formats only as many lines as it takes to fill the buffer. */
bool mountinfo_peek_id(struct mountinfo *table)
{
    char start[sizeof "2147483647 "] = "";
    if (table->stream == NULL || fd_read_at(fileno(table->stream), start, sizeof start - 1, 0) <= 0)
        return false;
    table->id = strtoull(start, NULL, 10);
    return true;
}

bool mountinfo_next(struct mountinfo *table)
{
    while (table->stream != NULL && getline(&table->line, &table->size, table->stream) > 0)
        if (parse_line(table))
            return true;
    return false;
}

bool mountinfo_find(struct mountinfo *table, uint64_t id)
{
    while (mountinfo_next(table))
        if (table->id == id)
            return true;
    return false;
}

void mountinfo_close(struct mountinfo *table)
{
    if (table->stream != NULL)
        (void)fclose(table->stream);
    free(table->line);
    *table = (struct mountinfo){0};
}
