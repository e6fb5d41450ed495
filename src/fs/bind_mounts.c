#include "fs/bind_mounts.h"

#include "base/fd.h"
#include "base/process.h"
#include "base/signals.h"
#include "base/text.h"
#include "base/thread.h"
#include "fs/id_map.h"
#include "fs/mountinfo.h"
#include "fs/root.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>

static const double seconds_until_stale = 1;

struct bind_mount {
    uint64_t id;
    char *device, *root;
    char *point; /* NULL unless the mount is in our own table */
    pid_t pid;   /* a process that sees it */
};

static void add_table(struct bind_mounts *table, struct mountinfo *lines, pid_t pid, bool own)
{
    do {
        if (!own && strcmp(lines->root, "/") == 0)
            continue;
        table->mounts = grow(table->mounts, table->count, sizeof *table->mounts);
        table->mounts[table->count++] =
            (struct bind_mount){lines->id, copy_string(lines->device), copy_string(lines->root),
                                own ? copy_string(lines->point) : NULL, pid};
    } while (mountinfo_next(lines));
}

/* No two namespaces share a mount, so the id on the first line tells whether a table is new. */
static void *read_tables(void *argument)
{
    struct bind_mounts *table = argument;
    AUTO(pid_list_release) struct pid_list all = process_list_all();
    AUTO_FREE uint64_t *firsts = resize(NULL, all.count + 1, sizeof *firsts);
    size_t count = 0;
    for (size_t i = 0; i <= all.count && !table->abandoned; i++) {
        AUTO_FREE char *name = i == 0 ? copy_string("/proc/self/mountinfo")
                                      : text_format("/proc/%d/mountinfo", all.pids[i - 1]);
        AUTO(mountinfo_close) struct mountinfo lines = mountinfo_open(AT_FDCWD, name);
        bool is_new = mountinfo_next(&lines);
        for (size_t j = 0; j < count && is_new; j++)
            is_new = firsts[j] != lines.id;
        if (is_new) {
            firsts[count++] = lines.id;
            add_table(table, &lines, i == 0 ? 0 : all.pids[i - 1], i == 0);
        }
    }
    return NULL;
}

void bind_mounts_read_ahead(struct bind_mounts *table)
{
    if (table->begun != 0)
        return;
    table->reading = thread_start(&table->thread, read_tables, table);
    table->begun = table->reading ? seconds_now() : 0;
}

/* Reads the tables again if they are stale: a container may have started during slow input. */
static void finish_reading(struct bind_mounts *table)
{
    if (table->begun == 0 || seconds_now() - table->begun > seconds_until_stale) {
        bind_mounts_release(table);
        table->begun = seconds_now();
        (void)read_tables(table);
    } else if (table->reading) {
        thread_join(table->thread);
        table->reading = false;
    }
    table->used = true;
}

static bool was_made_by_root(int proc)
{
    AUTO_CLOSE int namespace = fd_open(proc, "ns/user", O_RDONLY, 0);
    uid_t owner = 0;
    return namespace >= 0 && RETRY(ioctl(namespace, NS_GET_OWNER_UID, &owner)) == 0 && owner == 0;
}

static bool is_trusted(const struct bind_mount *mount, uid_t owner)
{
    if (mount->point != NULL)
        return true;
    AUTO_CLOSE int proc = process_open(mount->pid);
    char theirs[ID_MAP_TEXT_SIZE];
    char ours[ID_MAP_TEXT_SIZE];
    if (read_small_file("/proc/self/uid_map", ours, sizeof ours) < 0)
        return true; /* this kernel has no user namespaces */
    if (read_small_file_at(proc, "uid_map", theirs, sizeof theirs) < 0)
        return false;
    AUTO(id_map_release) struct id_map map = {0};
    id_map_add(&map, theirs, ID_OUTER);
    return strcmp(ours, theirs) == 0 || id_map_holds(&map, owner) ||
           id_map_holds(&map, geteuid()) || was_made_by_root(proc);
}

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

bool bind_mounts_include(struct bind_mounts *table, const char *path, const struct node *file)
{
    if (!table->used)
        finish_reading(table);
    const struct bind_mount *own = NULL;
    for (size_t i = 0; i < table->count && own == NULL; i++)
        if (table->mounts[i].id == file->mount_id && table->mounts[i].point != NULL)
            own = &table->mounts[i];

    /* In a chroot our table lacks the mount, so only the end of the file's path there is known. */
    const char *below = own != NULL ? path_below(own->point, path) : NULL;
    AUTO_FREE char *whole = below != NULL ? path_join(own->root, below + 1) : NULL;
    AUTO_FREE char *device = own != NULL
                                 ? copy_string(own->device)
                                 : text_format("%u:%u", major(file->device), minor(file->device));
    for (size_t i = 0; i < table->count; i++) {
        const struct bind_mount *mount = &table->mounts[i];
        if (strcmp(mount->device, device) == 0 &&
            (whole != NULL ? strcmp(mount->root, whole) == 0 : ends_with(mount->root, path)) &&
            is_trusted(mount, file->uid))
            return true;
    }
    return false;
}

void bind_mounts_release(struct bind_mounts *table)
{
    table->abandoned = true;
    if (table->reading)
        thread_join(table->thread);
    for (size_t i = 0; i < table->count; i++) {
        free(table->mounts[i].device);
        free(table->mounts[i].root);
        free(table->mounts[i].point);
    }
    free(table->mounts);
    *table = (struct bind_mounts){0};
}
