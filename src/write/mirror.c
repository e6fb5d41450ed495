#include "write/mirror.h"

#include "base/text.h"
#include "journal/saved.h"
#include "recover/listing.h"
#include "write/examine.h"
#include "write/lock.h"

#include "write/recover_paths.h"

#include <stdlib.h>
#include <string.h>

struct mirror {
    const struct write_part *part;
    struct write_request request; /* of the turn */
    struct target turn; /* a name that never holds a file, and whose lock is the mirror's */
};

struct mirrors {
    size_t count;
    struct mirror items[];
};

static bool fail_because_of(struct set *set, struct target *turn)
{
    if (turn->moved != NULL)
        target_fail_moved(turn);
    set->error = error_copy(&turn->error);
    return false;
}

static void add_mirror(struct set *set, const struct write_part *part)
{
    struct mirror *mirror = &set->mirrors->items[set->mirrors->count++];
    *mirror = (struct mirror){part, .request = WRITE_REQUEST_INIT};
    mirror->request.change = CHANGE_REMOVE;
    mirror->request.recovery = RECOVERY_ONLY;
    mirror->request.symlinks = part->request.symlinks;
    mirror->request.beneath = part->request.beneath;
    mirror->request.no_lock = part->request.no_lock;
    mirror->request.parents = part->request.parents;
    mirror->request.owner = part->request.owner;
    AUTO_FREE char *path = path_join(part->targets[0], TEMP_PREFIX "mirror");
    mirror->turn = target_new(path, &mirror->request, set->context);
}

static bool has_target(const struct mirror *mirror)
{
    return mirror->turn.at.walk.end != WALK_PARENT_MISSING;
}

/* The second would wait for the first one's lock. */
static bool check_is_distinct(struct set *set, const struct mirror *mirror)
{
    for (const struct mirror *other = set->mirrors->items; other < mirror; other++)
        if (strcmp(mirror->turn.at.walk.target.path, other->turn.at.walk.target.path) == 0)
            return fail(&set->error, ERROR_USAGE, 0, "--delete has '%s' as its target twice",
                        mirror->part->targets[0]);
    return true;
}

bool mirrors_lock(struct set *set)
{
    const struct write_order *order = set->order;
    size_t count = 0;
    for (size_t i = 0; i < order->part_count; i++)
        count += order->parts[i].request.mirrors;
    if (count == 0)
        return true;

    set->mirrors = resize(NULL, 1, sizeof(struct mirrors) + count * sizeof(struct mirror));
    set->mirrors->count = 0;
    for (size_t i = 0; i < order->part_count; i++)
        if (order->parts[i].request.mirrors)
            add_mirror(set, &order->parts[i]);

    struct mirror *items = set->mirrors->items;
    AUTO_FREE struct target **turns = resize(NULL, count, sizeof(struct target *));
    for (size_t i = 0; i < count; i++) {
        turns[i] = &items[i].turn;
        if (!target_examine(turns[i]))
            return fail_because_of(set, turns[i]);
        if (!check_is_distinct(set, &items[i]))
            return false;
    }
    const size_t failed = lock_all(turns, count);
    return failed == count || fail_because_of(set, turns[failed]);
}

static char *marker_path(const struct tree_item *item)
{
    const char *name = tree_item_name(item);
    return text_format("%.*s%s", (int)(name - item->relative), item->relative,
                       temp_name(name, ROLE_MARKER).text);
}

static bool await_member(struct set *set, const struct mirror *mirror, const char *relative)
{
    AUTO_FREE char *path = path_join(mirror->part->targets[0], relative);
    return recover_name_first(set, &set->updates[set->count - 1]->target, path, &set->error);
}

/*
 * Recovery may bring back what a dead run has removed, and a living run may yet do the same. Either
 * would make the listing wrong. Sets `*any` if there was such a run.
 */
static bool await_other_runs(struct set *set, const struct mirror *mirror, const struct tree *found,
                             bool *any)
{
    /* A file that exists is awaited by its own lock, since another user's marker cannot be read. */
    for (size_t i = 0; found->working_count > 0 && i < found->count; i++) {
        AUTO_FREE char *marker = marker_path(&found->items[i]);
        if (bsearch(&marker, found->working, found->working_count, sizeof marker, text_order) !=
                NULL &&
            !await_member(set, mirror, found->items[i].relative))
            return false;
    }
    for (size_t i = 0; i < found->working_count; i++) {
        const char *path = found->working[i];
        const char *slash = strrchr(path, '/');
        const char *name = slash != NULL ? slash + 1 : path;
        if (!name_is_marker(name))
            continue;
        *any = true;
        AUTO_FREE char *stem = text_format("%.*s", (int)(name - path) + TEMP_STEM_LENGTH, path);
        if (!await_member(set, mirror, stem))
            return false;
    }
    return true;
}

static bool list_target(struct set *set, struct mirror *mirror, struct tree *found)
{
    AUTO_FREE char *path = copy_string(mirror->part->targets[0]);
    struct tree_top top = {{.fd = mirror->turn.at.directory->fd, .path = path},
                           &mirror->part->request,
                           set->context,
                           .is_target = true};
    bool has_changed = false;
    if (!tree_list(&top, found, &set->trees, &set->error) ||
        !await_other_runs(set, mirror, found, &has_changed))
        return false;
    if (!has_changed)
        return true;
    tree_release(found);
    return tree_list(&top, found, &set->trees, &set->error);
}

/* The climb finds one that is excluded or on another mount, and the listing a bind mount's source.
 */
static bool check_source_is_outside(struct set *set, const struct mirror *mirror,
                                    const struct tree_top *source, const struct tree *found)
{
    AUTO(walk_release)
    struct walk walk = walk_name(source->directory.fd, source->directory.path, ".");
    bool is_inside =
        walk.end == WALK_FOUND && walk_ends_beneath(&walk, &mirror->turn.at.directory->node) > 0;
    for (size_t i = 0; i < found->count; i++)
        is_inside |= tree_item_is(&found->items[i], &walk.target.node);
    return !is_inside || fail(&set->error, ERROR_USAGE, 0,
                              "--delete would remove its own source: %s lies inside %s",
                              source->directory.path, mirror->part->targets[0]);
}

static bool is_unwanted(const struct write_request *request, const struct tree *wanted,
                        const struct tree_item *item)
{
    const char *name = tree_item_name(item);
    if (item->itself == NULL &&
        (name_is_saved(name) || (request->backup && strchr(name, '\0')[-1] == '~')))
        return false;
    return tree_find(wanted, item->relative) == NULL &&
           (item->itself == NULL || !item->itself->stays);
}

/* Under -L, a link of the source may lead to what the mirror removes, or into such a directory. */
static bool check_links_lead_outside(struct set *set, const struct mirror *mirror,
                                     const struct tree *wanted, const struct tree *found)
{
    const struct write_request *request = &mirror->part->request;
    for (size_t i = 0; i < wanted->count; i++) {
        const struct tree_item *item = &wanted->items[i];
        for (size_t j = 0; item->is_followed && j < found->count; j++) {
            const struct tree_item *other = &found->items[j];
            if (other->inode == item->inode && other->device == item->device &&
                (other->itself != NULL || is_unwanted(request, wanted, other)))
                return fail(&set->error, ERROR_USAGE, 0,
                            "--delete would remove its own source: %s/%s leads into %s",
                            request->from, item->relative, mirror->part->targets[0]);
        }
    }
    return true;
}

/* Each run would copy the last one's result. */
static bool check_target_is_outside(struct set *set, const struct mirror *mirror,
                                    const struct tree *wanted)
{
    for (size_t i = 0; i < wanted->count; i++)
        if (tree_item_is(&wanted->items[i], &mirror->turn.at.directory->node))
            return fail(&set->error, ERROR_USAGE, 0,
                        "%s lies inside its source, so it needs --exclude=./%s",
                        mirror->part->targets[0], wanted->items[i].relative);
    return true;
}

/* A TARGET that is missing is made now, so that it can hold the lock. */
static bool make_target(struct set *set, struct mirror *mirror, const struct tree *wanted)
{
    struct target *turn = &mirror->turn;
    turn->tree = wanted->items[0].directory; /* the first item lies in the top */
    if (set->context->read_only ||
        (!mirror->request.parents && target_missing_counterpart(turn) == NULL))
        return true;
    lock_release(turn);
    if (!parents_make(&set->parents, turn))
        return fail_because_of(set, turn);
    return check_is_distinct(set, mirror) &&
           (lock_all(&turn, 1) == 1 || fail_because_of(set, turn));
}

static void add_removal(struct set *set, const struct write_part *part, struct tree_item *item)
{
    AUTO_FREE char *path = path_join(part->targets[0], item->relative);
    struct update *update =
        set_add_own(set, path,
                    request_derive(&part->request,
                                   item->itself != NULL ? CHANGE_REMOVE_DIRECTORY : CHANGE_REMOVE));
    update->target.literal_tail = strlen(item->relative);
    update->directory_goes = item->directory->depth > 0 && !item->directory->stays;
    update->input.origin = *item;
    item->relative = NULL;
}

bool mirror_add_removals(struct set *set, const struct tree_top *source, const struct tree *wanted)
{
    const struct write_request *request = source->request;
    struct mirror *mirror = set->mirrors->items;
    while (&mirror->part->request != request)
        mirror++;
    if (!has_target(mirror) && !make_target(set, mirror, wanted))
        return false;
    if (!has_target(mirror))
        return true;
    AUTO(tree_release) struct tree found = {0};
    if (!list_target(set, mirror, &found) ||
        !check_source_is_outside(set, mirror, source, &found) ||
        !check_links_lead_outside(set, mirror, wanted, &found) ||
        !check_target_is_outside(set, mirror, wanted))
        return false;

    /* Backwards, so that a directory is judged after all that it holds. A backup stays in it too.
     */
    for (size_t i = found.count; i-- > 0;) {
        const struct tree_item *item = &found.items[i];
        if (!is_unwanted(request, wanted, item) || (request->backup && S_ISREG(item->mode)))
            tree_directory_stays(item->itself != NULL ? item->itself : item->directory);
    }
    for (size_t i = 0; i < found.count; i++)
        if (is_unwanted(request, wanted, &found.items[i]))
            add_removal(set, mirror->part, &found.items[i]);
    return true;
}

bool mirrors_confirm(struct set *set)
{
    for (size_t i = 0; i < mirrors_count(set); i++) {
        struct mirror *mirror = &set->mirrors->items[i];
        if (has_target(mirror) && !target_confirm(&mirror->turn, SAME_INODE))
            return fail_because_of(set, &mirror->turn);
    }
    return true;
}

size_t mirrors_count(const struct set *set)
{
    return set->mirrors != NULL ? set->mirrors->count : 0;
}

void mirrors_release(struct set *set)
{
    for (size_t i = 0; i < mirrors_count(set); i++) {
        lock_release(&set->mirrors->items[i].turn);
        target_release(&set->mirrors->items[i].turn);
    }
    free(TAKE(set->mirrors));
}
