#include "write/tree_members.h"

#include "base/fd.h"
#include "base/text.h"
#include "write/content/source.h"
#include "write/mirror.h"

#include <fcntl.h>
#include <string.h>

/* Whether a relative link climbs above the top, or takes ".." where a link could have led it out.
 */
static bool may_lead_out(const struct tree_top *source, const struct tree_item *item)
{
    AUTO_FREE char *way =
        text_format("%.*s.", (int)(tree_item_name(item) - item->relative), item->relative);
    AUTO_FREE char *names = copy_string(item->link);
    unsigned depth = item->directory->depth;
    char *rest = NULL;
    for (const char *name = strtok_r(names, "/", &rest); name != NULL;
         name = strtok_r(NULL, "/", &rest)) {
        if (strcmp(name, "..") == 0) {
            AUTO_CLOSE int fd = fd_open_below(source->directory.fd, way, O_PATH | O_DIRECTORY);
            if (depth-- == 0 || fd < 0)
                return true;
        } else {
            depth += strcmp(name, ".") != 0;
        }
        text_append(&way, "/%s", name);
    }
    return false;
}

static void check_link(struct target *target, const struct tree_top *source,
                       const struct tree_item *item)
{
    const char *text = item->link;
    if (text[0] == '/' || !may_lead_out(source, item))
        return;
    AUTO_FREE char *path = tree_item_path(source->directory.path, item);
    error_set(
        &target->error, ERROR_SYMLINK_REFUSED, 0,
        "refused: the link %s -> %s may lead out of %s, and would mean something else in the copy",
        path, text, source->directory.path);
    error_hint(&target->error, "-L copies what links lead to");
}

/* Whether it could come to lead out of the copy: ".." after a name goes wherever that name leads.
 */
static bool could_lead_anywhere(const char *text)
{
    if (text[0] == '/')
        return true;
    while (text_starts_with(text, "../"))
        text += strlen("../");
    return strstr(text, "/..") != NULL;
}

static bool climbs(const char *text)
{
    AUTO_FREE char *names = text_format("/%s/", text);
    return text[0] != '/' && strstr(names, "/../") != NULL;
}

static struct own_request *request_for_link(const struct tree_top *source,
                                            const struct tree_item *item)
{
    const enum symlink_policy policy = source->request->symlinks;
    struct own_request *own = request_derive(source->request, CHANGE_LINK);
    own->request.link = own->link = copy_string(item->link);
    own->request.force = true;
    /* If the copy of another user's link became ours, later writes would trust it. */
    if (could_lead_anywhere(own->link) && item->uid != 0 &&
        item->uid != source->context->caller->uid && policy != SYMLINKS_FOLLOW)
        own->request.link_owner = item->uid;
    return own;
}

static void add_member(struct set *set, const char *target, struct tree_top *source,
                       const struct tree_item *item)
{
    const struct write_request *request = source->request;
    AUTO_FREE char *path = path_join(target, item->relative);
    struct update *update =
        S_ISLNK(item->mode) ? set_add_own(set, path, request_for_link(source, item))
        : S_ISDIR(item->mode)
            ? set_add_own(set, path, request_derive(request, CHANGE_MAKE_DIRECTORY))
            : set_add(set, path, request);
    if (update->own_request == NULL)
        update->input.source = &source_tree_file;
    update->target.tree = item->directory;
    /* A link that climbs must lie as deep in the copy as it does in the source. */

    update->target.literal_tail =
        request->mirrors || (item->link != NULL && climbs(item->link)) ? strlen(item->relative) : 0;
    if (item->link != NULL)
        check_link(&update->target, source, item);
    update->input.origin_top = source;
    update->input.origin = *item;
    update->input.origin.relative = copy_string(item->relative);
    update->input.origin.link = NULL;
}

static bool check_not_empty(struct set *set, const struct write_request *request, size_t files)
{
    if (files > 0 || (request->allow_empty && !request->mirrors))
        return true;
    error_set(&set->error, ERROR_EMPTY_INPUT, 0, "the directory %s holds no file%s", request->from,
              request->exclude.count > 0 ? " that is not excluded" : "");
    error_hint(&set->error, "%s",
               request->mirrors
                   ? "that is what a failed build looks like, and --delete would remove everything"
                   : "with --allow-empty that is no error");
    return false;
}

bool tree_members_add(struct set *set, const char *target, struct tree_top *source)
{
    AUTO(tree_release) struct tree tree = {0};
    if (!tree_list(source, &tree, &set->trees, &set->error))
        return false;

    size_t files = 0;
    for (size_t i = 0; i < tree.count; i++)
        files += !S_ISDIR(tree.items[i].mode);
    if (!check_not_empty(set, source->request, files))
        return false;

    for (size_t i = 0; i < tree.count; i++)
        if (tree.items[i].itself == NULL || !tree.items[i].itself->holds_members)
            add_member(set, target, source, &tree.items[i]);
    return !source->request->mirrors || mirror_add_removals(set, source, &tree);
}
