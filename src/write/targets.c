#include "write/targets.h"

#include "base/fd.h"
#include "base/path_list.h"
#include "base/text.h"
#include "write/content/batch.h"
#include "write/content/source.h"
#include "write/examine.h"
#include "write/file_limit.h"
#include "write/mirror.h"
#include "write/tree_members.h"
#include "write/warnings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

static const char *option_for_one_file(const struct write_request *request, size_t files)
{
    return request->edit.kind == EDIT_LINE          ? "--line"
           : request->edit.kind == EDIT_BLOCK       ? "--block"
           : files <= 1                             ? NULL
           : digest_present(&request->if_match)     ? "--if-match"
           : digest_present(&request->input_sha256) ? "--input-sha256"
           : request->backup_path != NULL           ? "--backup-file"
                                                    : NULL;
}

/* `source` is the directory that --from names, or NULL. */
static bool add(struct set *set, const char *path, const struct write_request *request,
                struct tree_top *source)
{
    if (source != NULL) {
        const char *option = option_for_one_file(request, 0);
        if (option != NULL)
            return fail(&set->error, ERROR_USAGE, 0, "%s takes one target, not a directory",
                        option);
        return tree_members_add(set, path, source);
    }
    struct update *update = set_add(set, path, request);
    if (request->recovery == RECOVERY_BEFORE_WRITE)
        source_watch_producers(update);
    return true;
}

/* Only the names are held until it is known that they can fit. */
static bool read_list(struct set *set, const struct write_request *request, struct path_list *list,
                      struct bytes *names)
{
    size_t count = 0;
    for (const char *path; (path = path_list_next(list, &set->error)) != NULL;) {
        bytes_add(names, path, strlen(path) + 1);
        if (request->recovery == RECOVERY_BEFORE_WRITE &&
            !file_limit_allows(set->context, ++count, &set->error))
            break;
    }
    return set->error.code == ERROR_NONE;
}

static struct producers *await_producers(const struct set *set, const struct write_request *request,
                                         int fd)
{
    announce_terminal(set->context->observer, NULL, fd);
    struct producers *producers = request->no_pipefail ? NULL : producers_watch(fd);
    producers_await_input(producers);
    return producers;
}

static bool add_listed(struct set *set, const struct write_request *request)
{
    const struct write_order *order = set->order;
    const bool from_stdin = strcmp(order->targets_from, "-") == 0;
    AUTO(path_list_release)
    struct path_list list = {from_stdin ? stdin : fopen(order->targets_from, "re"),
                             order->targets_from, .null_separated = order->null_separated};
    if (list.stream == NULL)
        return fail_errno(&set->error, ERROR_USAGE, "%s: cannot read", list.name);

    AUTO(bytes_release) struct bytes names = {0};
    struct producers *producers = await_producers(set, request, fileno(list.stream));
    bool seen = false;
    if (read_list(set, request, &list, &names)) {
        for (size_t at = 0; at < names.size; at += strlen(names.data + at) + 1)
            set_add(set, names.data + at, request)->target.listed = request->input == INPUT_FILTER;
        (void)producers_check(producers, &set->error, &seen);
    }
    producers_free(&producers);
    if (!from_stdin)
        (void)fclose(list.stream);
    return set->error.code == ERROR_NONE;
}

static bool add_batch(struct set *set, const struct write_request *request)
{
    AUTO(producers_free) struct producers *producers = await_producers(set, request, STDIN_FILENO);
    AUTO(bytes_release) struct bytes text = {0};
    AUTO(batch_release) struct batch batch = {0};
    bool seen = false;
    if (!batch_read(STDIN_FILENO, &text, &set->error) ||
        !producers_check(producers, &set->error, &seen) ||
        !batch_parse(&text, request, set->context, &batch, &set->error))
        return false;
    for (size_t i = 0; i < batch.count; i++)
        (void)set_add_own(set, batch.entries[i].path, TAKE(batch.entries[i].request));
    return true;
}

/* It is held to the end, so that its name cannot come to mean another. */
static bool hold_source_directory(struct set *set, const struct write_request *request,
                                  struct tree_top **source)
{
    if (request->input != INPUT_FILE)
        return true;
    const int inherited = source_descriptor(request);
    errno = EBADF;
    const int fd = inherited < 0 || fd_inherited(inherited)
                       ? fd_open(AT_FDCWD, request->from, O_PATH | O_DIRECTORY, 0)
                       : -1;
    if (fd < 0 && (request->mirrors || request->exclude.count > 0))
        return fail_errno(&set->error, errno == ENOTDIR ? ERROR_USAGE : ERROR_INPUT_FAILED,
                          "%s needs a directory, and cannot list %s",
                          request->mirrors ? "--delete" : "--exclude", request->from);
    if (fd >= 0) {
        set->sources = grow(set->sources, set->source_count, sizeof(struct tree_top *));
        *source = set->sources[set->source_count++] =
            tree_top_new(fd, request->from, request, set->context);
    }
    return true;
}

bool targets_list(struct set *set)
{
    const struct write_order *order = set->order;
    if (order->part_count > 1)
        (void)file_limit_raise(set->context); /* each part may hold a directory open */
    if (order->parts[0].request.input == INPUT_BATCH)
        return add_batch(set, &order->parts[0].request);
    if (!mirrors_lock(set))
        return false;
    for (size_t i = 0; i < order->part_count; i++) {
        const struct write_part *part = &order->parts[i];
        const size_t before = set->count;
        struct tree_top *source = NULL;
        if (!hold_source_directory(set, &part->request, &source))
            return false;
        for (size_t j = 0; j < part->target_count; j++)
            if (!add(set, part->targets[j], &part->request, source))
                return false;
        if (order->targets_from != NULL && !add_listed(set, &part->request))
            return false;
        const size_t files = set->count - before;
        const char *option = files > 1 ? option_for_one_file(&part->request, files) : NULL;
        if (option != NULL)
            return fail(&set->error, ERROR_USAGE, 0, "%s is about one file, and there are %zu",
                        option, files);
    }
    return true;
}

bool targets_examine(struct update *update)
{
    const struct tree_item *origin = &update->input.origin;
    if (origin->relative != NULL && update->target.request->change == CHANGE_CONTENT &&
        !S_ISREG(origin->mode)) {
        AUTO_FREE char *path = tree_item_path(update->target.request->from, origin);
        return fail(&update->target.error, ERROR_NOT_REGULAR, 0,
                    "refused: its source %s is a %s, not a regular file", path,
                    node_type_text(origin->mode));
    }
    const struct target *previous = update->previous;
    return previous != NULL && update->target.context->several && previous->error.code == ERROR_NONE
               ? target_examine_after(&update->target, previous)
               : target_examine(&update->target);
}
