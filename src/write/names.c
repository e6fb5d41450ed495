#include "write/names.h"

#include "base/fd.h"
#include "base/text.h"
#include "write/permission.h"
#include "write/warnings.h"

#include <errno.h>
#include <string.h>

bool names_confirm_listed(struct update *update)
{
    struct target *target = &update->target;
    const struct tree_item *listed = &update->input.origin;
    if (!target->request->mirrors)
        return true;
    const struct node *directory = &target->at.directory->node;
    return (directory->device == listed->directory->device &&
            directory->inode == listed->directory->inode &&
            tree_item_is(listed, target_node(target))) ||
           fail(&target->error, ERROR_TARGET_CHANGED, 0,
                "changed by something else: it is not what --delete has listed");
}

/*
 * The path that a link's text spells, from the link's own directory; or NULL if ".." follows a
 * name, since where that leads changes with any link that takes the name.
 */
static char *destination_of(const char *link_path, const char *text)
{
    AUTO_FREE char *path = copy_string(text[0] == '/' ? "" : link_path);
    AUTO_FREE char *names = text_format("../%s", text);
    bool descends = false;
    char *rest = NULL;
    for (const char *name = strtok_r(names, "/", &rest); name != NULL;
         name = strtok_r(NULL, "/", &rest)) {
        char *slash = strrchr(path, '/');
        if (strcmp(name, "..") != 0) {
            descends |= strcmp(name, ".") != 0;
            if (descends)
                text_append(&path, "/%s", name);
        } else if (descends) {
            return NULL;
        } else if (slash != NULL) {
            *slash = '\0';
        }
    }
    return copy_string(path[0] != '\0' ? path : "/");
}

static bool check_leads_beneath(struct target *target)
{
    const struct write_request *request = target->request;
    const struct context *context = target->context;
    if (request->beneath == NULL)
        return true;

    /* In a dry run the link's directory may be missing, and the rest of its path is then as typed.
     */
    AUTO_FREE char *path = destination_of(target->at.walk.target.path, request->link);
    if (path == NULL)
        return fail(&target->error, ERROR_NOT_BENEATH, 0,
                    "refused: %s has .. after a name, so it could come to lead out of %s",
                    request->link, request->beneath);
    AUTO(walk_release)
    struct walk walk = walk_path(path, (struct walk_options){.root = context->root});
    /* A link under /proc leads elsewhere for each reader. */
    errno = walk.errnum;
    for (size_t i = 0; i < walk.step_count; i++)
        if (walk.steps[i].object.mount.kind == MOUNT_PROC)
            return fail(&target->error, ERROR_NOT_BENEATH, 0, "refused: %s leads through /proc",
                        request->link);
    const int beneath =
        walk.end == WALK_FAILED ? -1
        : walk.end == WALK_FOUND && node_same(&walk.target.node, &context->beneath->node)
            ? true
            : walk_ends_beneath(&walk, &context->beneath->node);
    if (beneath < 0)
        return fail_errno(&target->error, ERROR_NOT_BENEATH,
                          "cannot tell whether %s leads beneath %s", request->link,
                          request->beneath);
    return beneath || fail(&target->error, ERROR_NOT_BENEATH, 0,
                           "refused: %s does not lead beneath %s", request->link, request->beneath);
}

/* Leaves `*is_done` false if the link is yet to be made. */
static bool check_link(struct target *target, bool *is_done)
{
    const struct write_request *request = target->request;
    const struct location *at = &target->at;
    if (!check_leads_beneath(target))
        return false;
    if (target->kind == TARGET_FILE && !request->force) {
        error_set(&target->error, ERROR_EXISTS, EEXIST,
                  "refused: it is a regular file, not a link");
        error_hint(&target->error, "--force replaces it, and --backup keeps its content");
        return false;
    }
    if (target_is_link(target)) {
        AUTO_FREE char *text = link_read(at->directory->fd, at->walk.name);
        if (text == NULL)
            return errno == ENOENT || errno == EINVAL
                       ? target_moved(target, "it is no longer a link")
                       : fail_errno(&target->error, ERROR_IO, "cannot read the link");
        const struct attributes now = attributes_of(target_node(target));
        *is_done = strcmp(text, request->link) == 0 &&
                   attributes_equal(now, target_attributes(target, now));
    }
    return *is_done || at->walk.end == WALK_PARENT_MISSING || !at->directory->node.append_only ||
           fail(&target->error, ERROR_PERMISSION_DENIED, EPERM,
                "cannot rename a link into place: its directory is append-only");
}

bool names_check_target(struct update *update)
{
    struct target *target = &update->target;
    const struct write_request *request = target->request;
    bool is_done = target->kind == TARGET_DIRECTORY;
    if (request_removes(request)) {
        is_done = target->kind == TARGET_MISSING;
        if (!is_done && !names_confirm_listed(update))
            return false;
    } else if (request->change == CHANGE_LINK && !check_link(target, &is_done)) {
        return false;
    }
    if (!is_done)
        return permission_check(target);
    note(target, "it is as it should be");
    update_enter(update, UPDATE_UNCHANGED);
    return true;
}
