/* Input that is read from a descriptor: stdin, --from=FILE, and each file of --from=DIR. */
#include "base/fd.h"
#include "base/signals.h"
#include "fs/copy.h"
#include "write/remarks.h"
#include "write/source.h"

#include <fcntl.h>

static bool take_from(struct update *update, int fd)
{
    struct target *target = &update->target;
    return stage_create(&update->input, target, update->source->lasts_one_lock) &&
           stage_take_all(&update->input, target, fd) && source_has_ended(update);
}

static bool take_stdin(struct update *update)
{
    struct target *target = &update->target;
    if (!fd_inherited(STDIN_FILENO))
        return fail(&target->error, ERROR_INPUT_FAILED, EBADF,
                    "cannot read the input: stdin is closed");
    announce_terminal(target->context->observer, target->path, STDIN_FILENO);
    return take_from(update, STDIN_FILENO);
}

static bool open_source(struct update *update, const char *path, int flags, int *fd,
                        struct node *node)
{
    *fd = RETRY_UNTIL_STOPPED(open(path, flags | O_RDONLY | O_CLOEXEC | O_NOCTTY));
    if (*fd < 0 || node_of(*fd, node) < 0)
        return fail_errno(&update->target.error, ERROR_INPUT_FAILED, "cannot read %s", path);
    update->input_is_vouched = S_ISREG(node->mode);
    if (S_ISREG(node->mode))
        update->creation_mode = node->mode & ACCESSPERMS;
    return true;
}

static bool take_file(struct update *update)
{
    AUTO_CLOSE int fd = -1;
    struct node node;
    const struct target *target = &update->target;
    if (!open_source(update, target->request->from, 0, &fd, &node))
        return false;
    if (S_ISCHR(node.mode))
        announce_terminal(target->context->observer, target->path, fd);
    return take_from(update, fd);
}

/* Most files of a tree are often as they were, and a comparison spares them a stage. */
static int needs_no_stage(const struct update *update, int fd, const struct node *source)
{
    const struct target *target = &update->target;
    const struct write_request *request = target->request;
    const struct attributes now = attributes_of(target_node(target));
    if (!request->if_changed || target->kind != TARGET_FILE || !target->at.readable ||
        source->size != target_node(target)->size || source->size > request->max_size ||
        source->size < request->min_size.bytes || request->min_size.percent > 100 ||
        digest_present(&request->input_sha256) || digest_present(&request->if_match) ||
        !attributes_equal(now, target_attributes(target, now)))
        return false;
    return content_equal(fd, target->at.fd, source->size);
}

static bool take_tree_file(struct update *update)
{
    const struct tree_file *origin = &update->origin;
    AUTO_CLOSE int fd = -1;
    struct node node;
    if (!open_source(update, origin->path, O_NOFOLLOW | O_NONBLOCK, &fd, &node))
        return false;
    /* Whoever can write the tree must not lead us, by a link, to a file outside it. */
    if (!S_ISREG(node.mode) || node.device != origin->device || node.inode != origin->inode)
        return fail(&update->target.error, ERROR_INPUT_FAILED, 0,
                    "cannot read %s: it has been replaced since the directory was listed",
                    origin->path);
    if (needs_no_stage(update, fd, &node) <= 0)
        return take_from(update, fd);
    note(&update->target, "the write would change nothing");
    update->input_size = node.size;
    update->has_whole_content = true;
    update->state = UPDATE_UNCHANGED;
    return true;
}

const struct source source_stdin = {.take = take_stdin};
const struct source source_file = {.take = take_file};
const struct source source_tree_file = {take_tree_file, .needs_lock = true, .lasts_one_lock = true};
