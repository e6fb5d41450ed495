#include "base/pattern.h"

#include "base/memory.h"
#include "base/text.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

void patterns_add(struct patterns *patterns, const char *glob)
{
    /* No relative path looks like "./build", yet that plainly means the "build" at the top. */
    const bool from_top = strncmp(glob, "./", 2) == 0;
    char *bare = copy_string(from_top ? glob + 2 : glob);
    for (char *end = strchr(bare, '\0'); end > bare && end[-1] == '/';)
        *--end = '\0';
    patterns->items = resize(patterns->items, patterns->count + 1, sizeof *patterns->items);
    patterns->items[patterns->count++] = (struct pattern){
        bare, from_top || strchr(bare, '/') != NULL, strchr(glob, '\0')[-1] == '/'};
}

static const char *next_component(const char *path)
{
    path += strcspn(path, "/");
    return path + (*path == '/');
}

static bool is_any_depth(const char *glob)
{
    return strcspn(glob, "/") == 2 && strncmp(glob, "**", 2) == 0;
}

static bool first_components_match(const char *glob, const char *path)
{
    AUTO_FREE char *wanted = text_format("%.*s", (int)strcspn(glob, "/"), glob);
    AUTO_FREE char *name = text_format("%.*s", (int)strcspn(path, "/"), path);
    return fnmatch(wanted, name, 0) == 0;
}

/* After a mismatch, only the last `**` need take one component more, so nothing recurses. */
static bool matches_at_any_depth(const char *glob, const char *path, bool is_directory)
{
    const char *glob_after = NULL;
    const char *path_after = NULL;
    while (*path != '\0') {
        if (is_any_depth(glob)) {
            glob = glob_after = next_component(glob);
            path_after = path;
        } else if (*glob != '\0' && first_components_match(glob, path)) {
            glob = next_component(glob);
            path = next_component(path);
        } else if (glob_after != NULL) {
            glob = glob_after;
            path = path_after = next_component(path_after);
        } else {
            return false;
        }
    }
    while (is_directory && is_any_depth(glob))
        glob = next_component(glob);
    return *glob == '\0';
}

bool pattern_matches(const struct pattern *pattern, struct candidate candidate)
{
    const char *text = pattern->matches_path ? candidate.relative_path : candidate.name;
    if (pattern->only_directories && !candidate.is_directory)
        return false;
    return strstr(pattern->glob, "**") != NULL
               ? matches_at_any_depth(pattern->glob, text, candidate.is_directory)
               : fnmatch(pattern->glob, text, FNM_PATHNAME) == 0;
}

bool patterns_match(const struct patterns *patterns, struct candidate candidate)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (pattern_matches(&patterns->items[i], candidate))
            return true;
    return false;
}

void patterns_release(struct patterns *patterns)
{
    for (size_t i = 0; i < patterns->count; i++)
        free(patterns->items[i].glob);
    free(patterns->items);
}
