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

static bool check_link(struct set *set, const struct tree_top *source, const struct tree_item *item)
{
    if (item->link[0] == '/' || !may_lead_out(source, item))
        return true;
    AUTO_FREE char *path = tree_item_path(source->directory.path, item);
    error_set(
        &set->error, ERROR_SYMLINK_REFUSED, 0,
        "refused: the link %s -> %s may lead out of %s, and would mean something else in the copy",
        path, item->link, source->directory.path);
    error_hint(&set->error, "-L copies what links lead to");
    return false;
}

static struct own_request *request_for_link(const struct tree_top *source, struct tree_item *item)
{
    const enum symlink_policy policy = source->request->symlinks;
    struct own_request *own = request_derive(source->request, CHANGE_LINK);
    own->request.link = own->link = TAKE(item->link);
    own->request.force = true;
    /* If the copy of another user's link became ours, later writes would trust it. */
    if (own->link[0] == '/' && item->uid != 0 && item->uid != source->context->caller->uid &&
        policy != SYMLINKS_FOLLOW)
        own->request.link_owner = item->uid;
    return own;
}

static void add_member(struct set *set, const char *target, struct tree_top *source,
                       struct tree_item *item)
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
    update->target.literal_tail = request->mirrors ? strlen(item->relative) : 0;
    update->input.origin_top = source;
    update->input.origin = *item;
    update->input.origin.relative = copy_string(item->relative);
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
    for (size_t i = 0; i < tree.count; i++) {
        files += !S_ISDIR(tree.items[i].mode);
        if (tree.items[i].link != NULL && !check_link(set, source, &tree.items[i]))
            return false;
    }
    if (!check_not_empty(set, source->request, files))
        return false;

    for (size_t i = 0; i < tree.count; i++)
        if (tree.items[i].itself == NULL || !tree.items[i].itself->holds_members)
            add_member(set, target, source, &tree.items[i]);
    return !source->request->mirrors || mirror_add_removals(set, source, &tree);
}
