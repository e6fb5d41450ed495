#include "recover/listing.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "fs/lock.h"
#include "journal/undo_store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define RECORD_PREFIX TEMP_PREFIX "record-"
#define FLAG_PREFIX TEMP_PREFIX "pending-"

static bool is_marker(const char *name)
{
    const char *role = strrchr(name, '-');
    return strcmp(role, "-" ROLE_MARKER "~") == 0 || strcmp(role, "-" ROLE_MARKER) == 0;
}

bool name_is_marker(const char *name)
{
    return temp_name_has_stem(name) && is_marker(name);
}

bool name_is_evidence(const char *name)
{
    return name[0] == '.' &&
           (text_starts_with(name, UNDO_PREFIX) || text_starts_with(name, RECORD_PREFIX) ||
            text_starts_with(name, FLAG_PREFIX) || name_is_marker(name));
}

/* What a working file is named after: a stem, or "#" and an inode number. NULL if neither. */
static char *key_of(const char *name)
{
    const char *digits = name + strlen(TEMP_PREFIX);
    if (!temp_name_has_stem(name)) {
        digits = strchr(digits, '-');
        if (!name_is_evidence(name) || digits == NULL)
            return NULL;
        digits += text_starts_with(digits, "-0-") ? strlen("-0-") : 1;
    }
    if (strspn(digits, "0123456789abcdef") == TEMP_ID_DIGITS)
        return text_format(TEMP_PREFIX "%.*s", TEMP_ID_DIGITS, digits);
    return text_starts_with(name, UNDO_PREFIX) ? text_format("#%ju", strtoumax(digits, NULL, 10))
                                               : NULL;
}

static void add(struct leftovers *leftovers, struct leftover item)
{
    leftovers->items = grow(leftovers->items, leftovers->count, sizeof item);
    leftovers->items[leftovers->count++] = item;
}

static int by_file(const void *left, const void *right)
{
    const char *a = ((const struct leftover *)left)->file;
    const char *b = ((const struct leftover *)right)->file;
    return a != NULL && b != NULL ? strcmp(a, b) : (a == NULL) - (b == NULL);
}

static void sort(struct leftovers *leftovers)
{
    if (leftovers->count > 0)
        qsort(leftovers->items, leftovers->count, sizeof *leftovers->items, by_file);
}

/*
 * Lists each key by which a working file may name the regular file `name`, with that as its
 * `name`.
 */
static void add_keys(struct leftovers *keys, const char *name, const struct node *node,
                     bool ignores_case)
{
    AUTO_FREE char *lower = copy_string(name);
    text_lower(lower);
    add(keys,
        (struct leftover){copy_string(name), .file = copy_string(temp_name(name, NULL).text)});
    add(keys,
        (struct leftover){copy_string(name), .file = text_format("#%ju", (uintmax_t)node->inode)});
    if (ignores_case && strcmp(lower, name) != 0)
        add(keys,
            (struct leftover){copy_string(name), .file = copy_string(temp_name(lower, NULL).text)});
}

int leftovers_list(int directory, const struct abilities *can, bool all_files,
                   struct leftovers *leftovers)
{
    AUTO(dir_release) struct dir *dir = dir_from_fd(reopen_directory(directory));
    AUTO(leftovers_release) struct leftovers keys = {0};
    int more = dir != NULL ? 1 : -1;
    while (more > 0 && (more = dir_fill(dir)) > 0) {
        const char *name = dir_next_buffered(dir)->d_name;
        struct node node;
        if (node_at(dir->fd, name, &node) < 0)
            continue;
        if (text_starts_with(name, TEMP_PREFIX)) {
            const bool is_evidence = S_ISREG(node.mode) && name_is_evidence(name);
            add(leftovers, (struct leftover){copy_string(name), key_of(name), is_evidence,
                                             is_evidence ? copy_bytes(&node, sizeof node) : NULL});
        } else if (S_ISREG(node.mode)) {
            add_keys(&keys, name, &node, can->no_modes);
            if (all_files)
                add(leftovers, (struct leftover){.file = copy_string(name)});
        }
    }
    sort(&keys);
    for (size_t i = 0; i < leftovers->count; i++) {
        struct leftover *item = &leftovers->items[i];
        if (item->name == NULL || item->file == NULL)
            continue;
        const struct leftover *key =
            keys.count > 0 ? bsearch(item, keys.items, keys.count, sizeof *item, by_file) : NULL;
        if (key != NULL || item->file[0] == '#') {
            free(item->file);
            item->file = key != NULL ? copy_string(key->name) : NULL;
        }
    }
    sort(leftovers);
    return more;
}

size_t leftovers_next_file(const struct leftovers *leftovers, size_t index)
{
    size_t next = index + 1;
    while (next < leftovers->count &&
           by_file(&leftovers->items[index], &leftovers->items[next]) == 0)
        next++;
    return next;
}

static bool is_locked(int fd, const struct abilities *can)
{
    return fd >= 0 && lock_is_held(fd, lock_kind_for(can));
}

/* A run over several files closes its undo copies, and holds the lock on their targets instead. */
static bool is_in_use(int directory, const char *name, const struct abilities *can)
{
    AUTO_CLOSE int fd = fd_open(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0);
    struct undo_header header;
    struct node node;
    AUTO_FREE char *target_name = NULL;
    if (fd < 0 || is_locked(fd, can))
        return fd >= 0 || (node_at(directory, name, &node) == 0 && lock_holder(&node) != 0);
    if (undo_read_header(fd, &header, &target_name) != UNDO_VALID || target_name == NULL ||
        node_at(directory, target_name, &node) < 0 || !S_ISREG(node.mode))
        return false;
    AUTO_CLOSE int target = lock_open(directory, target_name);
    return is_locked(target, can);
}

bool leftover_is_orphan(const struct leftover *leftover, int directory, const struct abilities *can)
{
    const char *name = leftover->name;
    struct node now;
    if (!leftover->is_evidence || node_at(directory, name, &now) < 0 ||
        !node_same(&now, leftover->node) || !node_same_time(now.modified, leftover->node->modified))
        return false;
    /* A marker is in use while the undo copy beside it is, and a flag while its record is. */
    AUTO_FREE char *holder = text_starts_with(name, FLAG_PREFIX)
                                 ? text_format(RECORD_PREFIX "%s", name + strlen(FLAG_PREFIX))
                             : is_marker(name)
                                 ? text_format("%.*s%s", (int)(strrchr(name, '-') - name), name,
                                               name + strcspn(name, "~"))
                                 : copy_string(name);
    return !is_in_use(directory, holder, can);
}

bool leftover_is_idle_record(const struct leftover *leftover, int directory)
{
    const char *name = leftover->name;
    if (!text_starts_with(name, RECORD_PREFIX) || strchr(name, '~') == NULL)
        return false;
    AUTO_FREE char *flag = text_format(FLAG_PREFIX "%s", name + strlen(RECORD_PREFIX));
    struct node node;
    return node_at(directory, flag, &node) < 0 && errno == ENOENT;
}

void leftovers_release(struct leftovers *leftovers)
{
    for (size_t i = 0; i < leftovers->count; i++) {
        free(leftovers->items[i].name);
        free(leftovers->items[i].file);
        free(leftovers->items[i].node);
    }
    free(leftovers->items);
    *leftovers = (struct leftovers){0};
}
