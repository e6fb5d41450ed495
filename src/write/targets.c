#include "write/targets.h"

#include "base/fd.h"
#include "base/path_list.h"
#include "base/text.h"
#include "write/content/source.h"
#include "write/descriptors.h"
#include "write/examine.h"
#include "write/warnings.h"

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

static bool add_tree(struct set *set, const char *top, const struct write_request *request,
                     int source)
{
    AUTO(tree_release) struct tree tree = {0};
    if (!tree_list(source, request->from, &tree, &set->trees, &set->error))
        return false;
    const size_t before = set->count;
    for (size_t i = 0; i < tree.count; i++) {
        const struct tree_item *item = &tree.items[i];
        if (text_starts_with(tree_item_name(item), TEMP_PREFIX))
            continue;
        AUTO_FREE char *path = path_join(top, item->relative);
        struct update *update = set_add(set, path, request);
        update->input.source = &source_tree_file;
        update->target.tree = item->directory;
        update->input.origin_top = source;
        update->input.origin = *item;
        update->input.origin.relative = copy_string(item->relative);
    }
    if (set->count > before || request->allow_empty)
        return true;
    error_set(&set->error, ERROR_EMPTY_INPUT, 0, "the directory %s holds no file", request->from);
    error_hint(&set->error, "with --allow-empty that is no error, and nothing is written");
    return false;
}

/* `source` is the directory that --from names, or -1. */
static bool add(struct set *set, const char *path, const struct write_request *request, int source)
{
    if (source >= 0) {
        const char *option = option_for_one_file(request, 0);
        if (option != NULL)
            return fail(&set->error, ERROR_USAGE, 0, "%s takes one target, not a directory",
                        option);
        return add_tree(set, path, request, source);
    }
    struct update *update = set_add(set, path, request);
    if (request->recovery == RECOVERY_BEFORE_WRITE)
        source_watch_producers(update);
    return true;
}

static bool add_listed(struct set *set, const struct write_request *request, int source)
{
    const struct write_order *order = set->order;
    const bool from_stdin = strcmp(order->targets_from, "-") == 0;
    AUTO(path_list_release)
    struct path_list list = {from_stdin ? stdin : fopen(order->targets_from, "re"),
                             order->targets_from, .null_separated = order->null_separated};
    if (list.stream == NULL)
        return fail_errno(&set->error, ERROR_USAGE, "%s: cannot read", list.name);
    announce_terminal(set->context->observer, NULL, fileno(list.stream));
    AUTO(producers_free)
    struct producers *producers =
        request->no_pipefail ? NULL : producers_watch(fileno(list.stream));
    producers_await_input(producers);
    const size_t before = set->count;
    for (const char *path; (path = path_list_next(&list, &set->error)) != NULL;)
        if (!add(set, path, request, source))
            break;
    for (size_t i = before; i < set->count; i++)
        set->updates[i]->target.listed = request->input == INPUT_FILTER;
    bool seen = false;
    if (set->error.code == ERROR_NONE)
        (void)producers_check(producers, &set->error, &seen);
    producers_free(&producers);
    if (!from_stdin)
        (void)fclose(list.stream);
    return set->error.code == ERROR_NONE;
}

/* It is held to the end, so that its name cannot come to mean another. -1 if there is none. */
static int hold_source_directory(struct set *set, const struct write_request *request)
{
    const int fd = request->input == INPUT_FILE
                       ? fd_open(AT_FDCWD, request->from, O_PATH | O_DIRECTORY, 0)
                       : -1;
    if (fd >= 0) {
        set->sources = grow(set->sources, set->source_count, sizeof *set->sources);
        set->sources[set->source_count++] = fd;
    }
    return fd;
}

bool targets_list(struct set *set)
{
    const struct write_order *order = set->order;
    if (order->part_count > 1)
        (void)descriptors_raise(set->context); /* each part may hold a directory open */
    for (size_t i = 0; i < order->part_count; i++) {
        const struct write_part *part = &order->parts[i];
        const size_t before = set->count;
        const int source = hold_source_directory(set, &part->request);
        for (size_t j = 0; j < part->target_count; j++)
            if (!add(set, part->targets[j], &part->request, source))
                return false;
        if (order->targets_from != NULL && !add_listed(set, &part->request, source))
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
    if (origin->relative != NULL && !S_ISREG(origin->mode)) {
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

/* Something that a set is going to write: a target, or the backup of one. */
struct claim {
    size_t position;
    struct update *update;
    const struct node *file; /* NULL if it is known by its path alone */
    char *path;
    bool is_backup;
};

static int compare_places(const struct claim *a, const struct claim *b)
{
    if (a->file != NULL && b->file != NULL)
        return node_order(a->file, b->file);
    return a->file != NULL ? -1 : b->file != NULL ? 1 : strcmp(a->path, b->path);
}

static int compare_by_place(const void *left, const void *right)
{
    return compare_places(left, right);
}

static int compare_names(const struct claim *a, const struct claim *b)
{
    const struct location *first = &a->update->target.at;
    const struct location *second = &b->update->target.at;
    const int order = node_order(&first->directory->node, &second->directory->node);
    return order != 0 ? order : strcmp(first->walk.name, second->walk.name);
}

/* A rename changes one name, so each hard link is then a target of its own. */
static bool splits_links(const struct claim *claim)
{
    return claim->file != NULL && claim->file->links > 1 &&
           claim->update->target.request->strategy == STRATEGY_RENAME;
}

static int compare_claims(const void *left, const void *right)
{
    const struct claim *a = left;
    const struct claim *b = right;
    int order = compare_places(a, b);
    if (order == 0 && splits_links(a))
        order = compare_names(a, b);
    return order != 0 ? order : (a->position > b->position) - (a->position < b->position);
}

static char *backup_place(const struct target *target)
{
    const struct write_request *request = target->request;
    if (!request->backup || target->kind != TARGET_FILE)
        return NULL;
    if (request->backup_path == NULL)
        return text_format("%s~", target->at.walk.target.path);
    AUTO(walk_release)
    struct walk walk =
        walk_path(request->backup_path,
                  (struct walk_options){.keep_last_link = true, .root = target->context->root});
    return TAKE(walk.target.path);
}

static bool resolve_conflict(struct set *set, const struct claim *first, const struct claim *second)
{
    if (first->update == second->update)
        return true; /* a backup onto its own target gets a message of its own */
    if (splits_links(first) && compare_names(first, second) != 0) {
        target_share_inode(&first->update->target);
        target_share_inode(&second->update->target);
        return true;
    }
    const char *a = first->update->target.path;
    const char *b = second->update->target.path;
    if (first->is_backup || second->is_backup)
        return fail(&set->error, ERROR_USAGE, 0,
                    "the backup of '%s' would take the place of %s'%s'", first->is_backup ? a : b,
                    first->is_backup && second->is_backup ? "that of " : "",
                    first->is_backup ? b : a);
    if (second->update->target.request->input != INPUT_FILTER)
        return fail(&set->error, ERROR_USAGE, 0, "'%s' and '%s' are the same file", a, b);
    update_enter(second->update, UPDATE_REPEATED);
    return true;
}

/* The claims are in order. A file that does not exist yet cannot also be made as a directory. */
static bool check_none_below(struct set *set, const struct claim claims[], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct target *target = &claims[i].update->target;
        if (claims[i].file != NULL || target->at.walk.end != WALK_PARENT_MISSING)
            continue;
        AUTO_FREE char *above = copy_string(claims[i].path);
        const struct claim key = {.path = above};
        for (char *slash; (slash = strrchr(above, '/')) != NULL;) {
            *slash = '\0';
            const struct claim *found = bsearch(&key, claims, count, sizeof key, compare_by_place);
            if (found != NULL)
                return fail(&set->error, ERROR_USAGE, 0,
                            "'%s' lies below '%s', which is to be a file", target->path,
                            found->update->target.path);
        }
    }
    return true;
}

bool targets_check_distinct(struct set *set)
{
    if (!set->context->several)
        return true;
    AUTO_FREE struct claim *claims = resize(NULL, 3 * set->count, sizeof *claims);
    size_t count = 0;
    for (size_t i = 0; i < set->count; i++) {
        struct update *update = set->updates[i];
        struct target *target = &update->target;
        if (update->state != UPDATE_EXAMINED || target->kind == TARGET_STREAM)
            continue;
        claims[count++] = (struct claim){i, update, NULL, target->at.walk.target.path, false};
        if (target->kind == TARGET_FILE)
            claims[count++] = (struct claim){i, update, target_node(target), NULL, false};
    }
    qsort(claims, count, sizeof *claims, compare_claims);
    bool distinct = check_none_below(set, claims, count);
    for (size_t i = 1; i < count && distinct; i++)
        if (compare_places(&claims[i - 1], &claims[i]) == 0)
            distinct = resolve_conflict(set, &claims[i - 1], &claims[i]);

    /* Again with the backups, and without those that have turned out to be repeated. */
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (claims[i].file == NULL && claims[i].update->state == UPDATE_EXAMINED)
            claims[kept++] = claims[i];
    count = kept;
    for (size_t i = 0; i < kept; i++) {
        char *path = backup_place(&claims[i].update->target);
        if (path != NULL)
            claims[count++] =
                (struct claim){claims[i].position, claims[i].update, NULL, path, true};
    }
    if (count > kept)
        qsort(claims, count, sizeof *claims, compare_claims);
    for (size_t i = 1; i < count && count > kept && distinct; i++)
        if (compare_places(&claims[i - 1], &claims[i]) == 0)
            distinct = resolve_conflict(set, &claims[i - 1], &claims[i]);
    for (size_t i = 0; i < count; i++)
        if (claims[i].is_backup)
            free(claims[i].path);
    return distinct;
}
