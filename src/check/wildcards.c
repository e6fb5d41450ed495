#include "check/wildcards.h"

#include "base/text.h"
#include "check/listing.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

static void add_match(struct matches *matches, char *path)
{
    matches->paths = resize(matches->paths, matches->count + 1, sizeof path);
    matches->paths[matches->count++] = path;
}

static bool errno_is_absence(void)
{
    return errno == ENOENT || errno == ENOTDIR;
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

static void add_entries(struct matches *matches, const char *directory, const char *component,
                        const char *slashes)
{
    AUTO_FREE struct dirent **entries = NULL;
    const int count = scandir(directory[0] != '\0' ? directory : ".", &entries, NULL, alphasort);
    if (count < 0 && !errno_is_absence())
        matches->errnum = errno;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (!name_is_dots(name) && fnmatch(component, name, FNM_PERIOD) == 0)
            add_match(matches, text_format("%s%s%s", directory, name, slashes));
        free(entries[i]);
    }
}

/* Replaces each path by those that go on from it with the component. */
static void extend(struct matches *matches, const char *component, const char *slashes)
{
    AUTO(matches_release) struct matches shorter = *matches;
    *matches = (struct matches){.errnum = shorter.errnum};
    AUTO_FREE char *name = literal_name(component);
    for (size_t i = 0; i < shorter.count; i++) {
        if (name != NULL)
            add_match(matches, text_format("%s%s%s", shorter.paths[i], name, slashes));
        else
            add_entries(matches, shorter.paths[i], component, slashes);
    }
}

static void drop_absent(struct matches *matches)
{
    size_t kept = 0;
    for (size_t i = 0; i < matches->count; i++) {
        struct node node;
        if (node_at(AT_FDCWD, matches->paths[i], &node) < 0 && errno_is_absence())
            free(matches->paths[i]);
        else
            matches->paths[kept++] = matches->paths[i];
    }
    matches->count = kept;
}

struct matches wildcards_expand(const char *pattern)
{
    struct matches matches = {0};
    add_match(&matches, copy_string(""));
    while (*pattern != '\0') {
        AUTO_FREE char *component = text_format("%.*s", (int)strcspn(pattern, "/"), pattern);
        pattern += strlen(component);
        AUTO_FREE char *slashes = text_format("%.*s", (int)strspn(pattern, "/"), pattern);
        pattern += strlen(slashes);
        extend(&matches, component, slashes);
    }
    drop_absent(&matches);
    return matches;
}

void matches_release(struct matches *matches)
{
    for (size_t i = 0; i < matches->count; i++)
        free(matches->paths[i]);
    free(matches->paths);
    *matches = (struct matches){0};
}
