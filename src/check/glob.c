#include "check/paths.h"

#include "base/dir.h"
#include "base/text.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

static void add_match(struct matches *matches, char *path)
{
    matches->paths = resize(matches->paths, matches->count + 1, sizeof path);
    matches->paths[matches->count++] = path;
}

static bool means_absence(int errnum)
{
    return errnum == ENOENT || errnum == ENOTDIR;
}

/* The one name that a component stands for, or NULL if it has a wildcard. */
static char *literal_name(const char *component)
{
    AUTO_FREE char *name = copy_string(component);
    char *end = name;
    for (; *component != '\0'; component++) {
        if (strchr("*?[", *component) != NULL)
            return NULL;
        component += component[0] == '\\' && component[1] != '\0';
        *end++ = *component;
    }
    *end = '\0';
    return TAKE(name);
}

static int open_directory(const struct root *root, const char *path)
{
    AUTO_FREE char *directory = path_join(path[0] != '\0' ? path : ".", "");
    struct walk walk = walk_path(directory, (struct walk_options){.root = root});
    const int fd = walk.end == WALK_FOUND ? reopen_directory(walk.fd) : -1;
    const int errnum = walk.end == WALK_FOUND ? errno : walk.errnum;
    walk_release(&walk);
    errno = errnum;
    return fd;
}

static void add_entries(const struct root *root, struct matches *matches, const char *directory,
                        const char *component, const char *slashes)
{

    AUTO(dir_release) struct dir *dir = dir_from_fd(open_directory(root, directory));
    int more = -1;
    while (dir != NULL && (more = dir_fill(dir)) > 0) {
        const char *name = dir_next_name(dir);
        if (fnmatch(component, name, FNM_PERIOD) == 0)
            add_match(matches, text_format("%s%s%s", directory, name, slashes));
    }
    if (more < 0 && !means_absence(errno))
        matches->errnum = errno;
}

/*
 * Adds what `**` stands for in `top`, which is empty or ends in a slash: itself, and all that lies
 * below it but links, hidden names too. With `slashes`, only directories can match.
 */
static void add_tree(const struct root *root, struct matches *matches, const char *top,
                     const char *slashes)
{
    AUTO(matches_release) struct matches directories = {0};
    add_match(&directories, copy_string(top));
    add_match(matches, copy_string(top));
    for (size_t i = 0; i < directories.count; i++) {
        const char *directory = directories.paths[i];
        AUTO(dir_release) struct dir *dir = dir_from_fd(open_directory(root, directory));
        int more = -1;
        while (dir != NULL && (more = dir_fill(dir)) > 0) {
            const struct dirent64 *entry = dir_next_buffered(dir);
            struct node node = {.mode = (mode_t)DTTOIF(entry->d_type)};
            if (entry->d_type == DT_UNKNOWN && node_at(dir->fd, entry->d_name, &node) < 0 &&
                errno != ENOENT)
                matches->errnum = errno;
            if (S_ISDIR(node.mode))
                add_match(&directories, text_format("%s%s/", directory, entry->d_name));
            if (S_ISDIR(node.mode) || (slashes[0] == '\0' && !S_ISLNK(node.mode)))
                add_match(matches, text_format("%s%s%s", directory, entry->d_name, slashes));
        }
        if (more < 0 && !means_absence(errno))
            matches->errnum = errno;
    }
}

/* A second `**` can reach a path in several ways. */
static void sort_without_repeats(struct matches *matches)
{
    if (matches->count == 0)
        return;
    qsort(matches->paths, matches->count, sizeof *matches->paths, text_order);
    size_t kept = 1;
    for (size_t i = 1; i < matches->count; i++) {
        if (strcmp(matches->paths[i], matches->paths[kept - 1]) == 0)
            free(matches->paths[i]);
        else
            matches->paths[kept++] = matches->paths[i];
    }
    matches->count = kept;
}

/* Replaces each path by those that go on from it with the component. */
static void extend(const struct root *root, struct matches *matches, const char *component,
                   const char *slashes)
{
    AUTO(matches_release) struct matches shorter = *matches;
    *matches = (struct matches){.errnum = shorter.errnum};
    AUTO_FREE char *name = literal_name(component);
    for (size_t i = 0; i < shorter.count; i++) {
        if (name != NULL)
            add_match(matches, text_format("%s%s%s", shorter.paths[i], name, slashes));
        else if (strcmp(component, "**") == 0)
            add_tree(root, matches, shorter.paths[i], slashes);
        else
            add_entries(root, matches, shorter.paths[i], component, slashes);
    }
    sort_without_repeats(matches);
}

static void drop_absent(const struct root *root, struct matches *matches)
{
    size_t kept = 0;
    for (size_t i = 0; i < matches->count; i++) {
        AUTO(walk_release)
        struct walk walk = walk_path(matches->paths[i],
                                     (struct walk_options){.keep_last_link = true, .root = root});
        if (means_absence(walk.errnum))
            free(matches->paths[i]);
        else
            matches->paths[kept++] = matches->paths[i];
    }
    matches->count = kept;
}

struct matches glob_expand(const struct root *root, const char *pattern)
{
    struct matches matches = {0};
    add_match(&matches, copy_string(""));
    while (*pattern != '\0') {
        AUTO_FREE char *component = text_format("%.*s", (int)strcspn(pattern, "/"), pattern);
        pattern += strlen(component);
        AUTO_FREE char *slashes = text_format("%.*s", (int)strspn(pattern, "/"), pattern);
        pattern += strlen(slashes);
        extend(root, &matches, component, slashes);
    }
    /* Only a pattern that is all `**` leaves an empty path, and that sorts first. */
    if (matches.count > 0 && matches.paths[0][0] == '\0')
        text_append(&matches.paths[0], ".");
    drop_absent(root, &matches);
    return matches;
}

void matches_release(struct matches *matches)
{
    for (size_t i = 0; i < matches->count; i++)
        free(matches->paths[i]);
    free(matches->paths);
    *matches = (struct matches){0};
}
