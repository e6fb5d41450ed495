/* Input that is read from a descriptor: stdin, --from=FILE, and each file of --from=DIR. */
#include "base/fd.h"
#include "base/signals.h"
#include "fs/copy.h"
#include "write/content/source.h"
#include "write/warnings.h"

#include <fcntl.h>

static bool take_from(struct update *update, int fd)
{
    struct target *target = &update->target;
    AUTO(producers_free) struct producers *producers = TAKE(update->input.producers);
    if (!stage_create(&update->input.stage, target, update->input.source->lasts_one_lock))
        return false;
    producers_await_input(producers);
    bool seen = false;
    if (!stage_take_all(&update->input.stage, target, fd) ||
        !producers_check(producers, &target->error, &seen))
        return false;
    if (!seen)
        note(target, "cannot see how every producer of the input has ended; going ahead");
    return source_has_ended(update);
}

void source_watch_producers(struct update *update)
{
    const struct write_request *request = update->target.request;
    const int fd = source_descriptor(request);
    if (fd >= 0 && !request->no_pipefail)
        update->input.producers = producers_watch(fd);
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

static void note_source(struct update *update, const struct node *source)
{
    update->input.vouched = S_ISREG(source->mode);
    if (S_ISREG(source->mode))
        update->input.creation_mode = source->mode & ACCESSPERMS;
    update->target.source_mode = source->mode & ACCESSPERMS & ~update->target.context->umask;
}

static bool take_file(struct update *update)
{
    struct target *target = &update->target;
    const char *path = target->request->from;
    const int inherited = source_descriptor(target->request);
    errno = EBADF;
    AUTO_CLOSE int fd = inherited < 0
                            ? RETRY_UNTIL_STOPPED(open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY))
                        : fd_inherited(inherited) ? fd_duplicate(inherited)
                                                  : -1;
    struct node node;
    if (fd < 0 || node_of(fd, &node) < 0)
        return fail_errno(&target->error, ERROR_INPUT_FAILED, "cannot read %s", path);
    if (target->request->mode_of_source && !S_ISREG(node.mode))
        return fail(&target->error, ERROR_USAGE, 0,
                    "--mode=source needs a regular file, and %s is a %s", path,
                    node_type_text(node.mode));
    note_source(update, &node);
    if (inherited >= 0) /* a program's temporary file has a mode that nobody chose */
        update->input.creation_mode = DEFFILEMODE;
    if (S_ISFIFO(node.mode) && update->input.producers == NULL && !target->request->no_pipefail)
        update->input.producers = producers_watch(fd);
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
    struct node node;
    AUTO_CLOSE int fd =
        tree_open(update->input.origin_top, &update->input.origin, &node, &update->target.error);
    if (fd < 0)
        return false;
    note_source(update, &node);
    if (needs_no_stage(update, fd, &node) <= 0)
        return take_from(update, fd);
    note(&update->target, "the write would change nothing");
    update->input.size = node.size;
    update->input.accepted = true;
    update_enter(update, UPDATE_UNCHANGED);
    return true;
}

const struct source source_stdin = {.take = take_stdin};
const struct source source_file = {.take = take_file};
const struct source source_tree_file = {take_tree_file, .needs_lock = true, .lasts_one_lock = true};
