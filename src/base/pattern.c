#include "base/pattern.h"

#include "base/memory.h"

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

bool pattern_matches(const struct pattern *pattern, struct candidate candidate)
{
    const char *text = pattern->matches_path ? candidate.relative_path : candidate.name;
    return (candidate.is_directory || !pattern->only_directories) &&
           fnmatch(pattern->glob, text, FNM_PATHNAME) == 0;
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
