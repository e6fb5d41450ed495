#include "write/claims.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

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

/* The directory may ignore case, and then a removal would take what has just been written. */
static bool may_be_one_name(const struct claim *a, const struct claim *b)
{
    const struct target *first = &a->update->target;
    const struct target *second = &b->update->target;
    return compare_names(a, b) == 0 ||
           (request_removes(first->request) != request_removes(second->request) &&
            first->at.directory == second->at.directory &&
            strcasecmp(first->at.walk.name, second->at.walk.name) == 0);
}

/* A rename or a removal changes one name, so each hard link is then a target of its own. */
static bool splits_links(const struct claim *claim)
{
    const struct target *target = &claim->update->target;
    return claim->file != NULL && claim->file->links > 1 && target->kind != TARGET_DIRECTORY &&
           (target->request->strategy == STRATEGY_RENAME ||
            target->request->change != CHANGE_CONTENT || target->kind != TARGET_FILE);
}

static int compare_claims(const void *left, const void *right)
{
    const struct claim *a = left;
    const struct claim *b = right;
    int order = compare_places(a, b);
    if (order == 0)
        order = splits_links(a) - splits_links(b);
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
    if (splits_links(second) && !may_be_one_name(first, second)) {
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
    const bool are_directories = first->update->target.request->change == CHANGE_MAKE_DIRECTORY &&
                                 second->update->target.request->change == CHANGE_MAKE_DIRECTORY;
    if (second->update->target.request->input != INPUT_FILTER && !are_directories)
        return fail(&set->error, ERROR_USAGE, 0, "'%s' and '%s' are the same file", a, b);
    update_enter(second->update, UPDATE_REPEATED);
    return true;
}

static bool may_lie_below(const struct target *target, const struct target *above)
{
    return request_removes(above->request) ? request_removes(target->request)
                                           : above->kind == TARGET_DIRECTORY;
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
            if (found != NULL && !may_lie_below(target, &found->update->target))
                return fail(&set->error, ERROR_USAGE, 0,
                            "'%s' lies below '%s', which is to be a file", target->path,
                            found->update->target.path);
        }
    }
    return true;
}

/* Readers would find such a member elsewhere than we have written it. */
static bool check_none_through(struct set *set, const struct claim claims[], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct target *target = &claims[i].update->target;
        const struct walk *walk = &target->at.walk;
        for (size_t j = 0; claims[i].file == NULL && j < walk->step_count; j++) {
            const struct claim key = {.path = walk->steps[j].object.path};
            const struct claim *link =
                walk->steps[j].kind == STEP_FOLLOW
                    ? bsearch(&key, claims, count, sizeof key, compare_by_place)
                    : NULL;
            if (link != NULL)
                return fail(&set->error, ERROR_USAGE, 0,
                            "'%s' is reached through the link '%s', which is a target itself",
                            target->path, link->update->target.path);
        }
    }
    return true;
}

bool claims_check(struct set *set)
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
        if (target->kind != TARGET_MISSING)
            claims[count++] = (struct claim){i, update, target_node(target), NULL, false};
    }
    qsort(claims, count, sizeof *claims, compare_claims);
    bool distinct = check_none_below(set, claims, count) && check_none_through(set, claims, count);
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
