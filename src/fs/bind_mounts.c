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

enum {
    PROCESSES_PER_THREAD = 256
};

static const double seconds_until_stale = 1;

struct bind_mount {
    uint64_t id;
    char *device, *root;
    char *point; /* NULL unless the mount is in our own table */
    pid_t pid;   /* a process that sees it */
};

/* One pass over the processes, which several threads may share. */
struct survey {
    struct pid_list all;
    pthread_mutex_t lock; /* for the rest; it fails only on a bad argument */
    struct bind_mounts *table;
    uint64_t *first_ids; /* of the tables that have been read */
    size_t first_count;
};

/* No two namespaces share a mount, so the id on the first line tells whether a table is new. */
static bool claim_table(struct survey *survey, uint64_t first_id)
{
    (void)pthread_mutex_lock(&survey->lock);
    bool is_new = true;
    for (size_t i = 0; i < survey->first_count && is_new; i++)
        is_new = survey->first_ids[i] != first_id;
    if (is_new)
        survey->first_ids[survey->first_count++] = first_id;
    (void)pthread_mutex_unlock(&survey->lock);
    return is_new;
}

/* `pid` is 0 for our own. */
static void add_table(struct survey *survey, pid_t pid)
{
    AUTO_FREE char *name =
        pid == 0 ? copy_string("/proc/self/mountinfo") : text_format("/proc/%d/mountinfo", pid);
    AUTO(mountinfo_close) struct mountinfo lines = mountinfo_open(AT_FDCWD, name);
    if (!mountinfo_peek_id(&lines) || !claim_table(survey, lines.id))
        return;
    struct bind_mounts *table = survey->table;
    while (mountinfo_next(&lines)) {
        if (pid != 0 && strcmp(lines.root, "/") == 0)
            continue;
        (void)pthread_mutex_lock(&survey->lock);
        table->mounts = grow(table->mounts, table->count, sizeof *table->mounts);
        table->mounts[table->count++] =
            (struct bind_mount){lines.id, copy_string(lines.device), copy_string(lines.root),
                                pid == 0 ? copy_string(lines.point) : NULL, pid};
        (void)pthread_mutex_unlock(&survey->lock);
    }
}

static void add_table_of_process(void *argument, size_t index)
{
    struct survey *survey = argument;
    if (!survey->table->abandoned)
        add_table(survey, survey->all.pids[index]);
}

static void *read_tables(void *argument)
{
    struct bind_mounts *table = argument;
    struct survey survey = {process_list_all(), PTHREAD_MUTEX_INITIALIZER, .table = table};
    survey.first_ids = resize(NULL, survey.all.count + 1, sizeof *survey.first_ids);
    add_table(&survey, 0);
    thread_share_out(survey.all.count, PROCESSES_PER_THREAD, add_table_of_process, &survey);
    pid_list_release(&survey.all);
    free(survey.first_ids);
    table->has_tables = true;
    return NULL;
}

void bind_mounts_read_ahead(struct bind_mounts *table)
{
    if (table->begun != 0)
        return;
    table->begun = seconds_now();
    table->names = mounted_names_list();
    table->reading = !table->names.is_complete && thread_start(&table->thread, read_tables, table);
}

/* Reads again if what is known is stale: a container may have started during a long edit. */
static void finish_reading(struct bind_mounts *table)
{
    if (seconds_now() - table->begun > seconds_until_stale)
        bind_mounts_release(table);
    bind_mounts_read_ahead(table);
    if (table->reading)
        thread_join(table->thread);
    table->reading = false;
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
    const char *slash = strrchr(path, '/');
    if (!mounted_names_may_include(&table->names, slash != NULL ? slash + 1 : path))
        return false;

    if (!table->has_tables)
        (void)read_tables(table);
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
    mounted_names_release(&table->names);
    *table = (struct bind_mounts){0};
}
