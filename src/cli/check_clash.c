#include "cli/check_clash.h"

#include "fs/walk.h"

#include <string.h>

/* Whether a report to where `report` leads would replace what `path` holds, or is to hold. */
static bool overwrites(const struct walk *report, const char *path, const struct root *root)
{
    AUTO(walk_release) struct walk other = walk_path(path, (struct walk_options){.root = root});
    if (report->end == WALK_MISSING)
        return walk_same(report, &other);
    return report->end == WALK_FOUND && other.end == WALK_FOUND &&
           S_ISREG(report->target.node.mode) && node_same(&report->target.node, &other.target.node);
}

static bool overwrites_source(const struct walk *report, const struct source *source,
                              const struct root *root)
{
    /* To ask about a report that is yet to be made loses nothing. */
    if (source->kind == SOURCE_PATH)
        return report->end == WALK_FOUND && overwrites(report, source->name, root);
    const char *path = strcmp(source->name, "-") == 0 ? "/proc/self/fd/0" : source->name;
    return overwrites(report, path, NULL);
}

static bool refuse_clash(const struct check_options *options, size_t index, const struct root *root,
                         struct error *error)
{
    static const char *const purposes[] = {
        [SOURCE_PATH] = "a file that is to be checked",
        [SOURCE_LIST] = "the list of paths",
        [SOURCE_POLICY] = "the policy",
    };
    const char *path = options->destinations[index].path;
    AUTO(walk_release) struct walk report = walk_path(path, (struct walk_options){0});
    for (size_t i = 1; i < index; i++) {
        const char *earlier = options->destinations[i].path;
        if (strcmp(earlier, path) == 0 || overwrites(&report, earlier, NULL))
            return fail(error, ERROR_USAGE, 0, "two reports would go to %s", path);
    }
    for (size_t i = 0; i < options->source_count; i++)
        if (overwrites_source(&report, &options->sources[i], root))
            return fail(error, ERROR_USAGE, 0, "the report %s would overwrite %s", path,
                        purposes[options->sources[i].kind]);
    return true;
}

bool refuse_clashing_reports(const struct check_options *options, const struct root *root,
                             struct error *error)
{
    for (size_t i = 1; i < options->destination_count; i++)
        if (!refuse_clash(options, i, root, error))
            return false;
    return true;
}
