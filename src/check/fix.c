#include "check/fix.h"

#include "check/assertions.h"
#include "check/settle.h"

#include <stdlib.h>
#include <string.h>

/* Whether the request's assertions cover this object too: the path, or a directory of its tree. */
static bool is_asserted(const struct subject *subject, const struct object *object)
{
    const struct walk *walk = subject->walk;
    if (walk->end == WALK_FOUND && node_same(&walk->target.node, &object->node))
        return true;
    if (subject->top == NULL)
        return false;
    const char *below = path_below(walk->steps[subject->top_step].object.path, object->path);
    const char *slash = strrchr(object->path, '/');
    return below != NULL && slash != NULL && S_ISDIR(object->node.mode) &&
           request_selects(
               subject->request, object->node.mode,
               (struct candidate){slash + 1, below[1] != '\0' ? below + 1 : slash + 1, true});
}

/* The mask of an ACL shows as the group's bits. */
static bool breaks_assertion(const struct subject *subject, const struct object *from,
                             const struct object *to)
{
    const mode_t added = to->node.mode & ~from->node.mode;
    for (size_t i = 0; i < subject->request->question_count; i++) {
        const struct question *question = &subject->request->questions[i];
        if ((question->kind == ASK_MODE || question->kind == ASK_MAX_MODE) &&
            (added & ~asserted_mode(question, &from->node)) && is_asserted(subject, from))
            return true;
    }
    return false;
}

/* Whether a program gains a set-id bit while another repair may give it to root. */
static bool could_come_to_run_as_root(const struct check_request *request, const struct node *from,
                                      const struct node *to)
{
    return !S_ISDIR(to->mode) && (to->mode & ~from->mode & (S_ISUID | S_ISGID)) &&
           (request_asks(request, ASK_SECURE) || request_asks(request, ASK_KNOWN_OWNER) ||
            request_asks(request, ASK_DENY));
}

/* Adds the commands for one inode, which meet all of the demands that name it. */
static bool change_inode(struct fix *fix, const struct subject *subject,
                         const struct check_result *result, const struct demands *all,
                         const struct object *object)
{
    AUTO(demands_release) struct demands own = {0};
    for (size_t i = 0; i < all->count; i++)
        if (node_same(&all->items[i].object->node, &object->node))
            demands_add(&own, all->items[i]);
    const struct address address = address_of(subject, result, object);
    AUTO_FREE char *path = address.path;
    AUTO(object_release) struct object settled = {0};
    if (path == NULL || !settle(object, &own, subject->protections, &settled) ||
        could_come_to_run_as_root(subject->request, &object->node, &settled.node) ||
        (result->question->kind == ASK_NEED && breaks_assertion(subject, object, &settled)))
        return false;
    fix_add_change(fix, address, object, &settled);
    return true;
}

static bool is_first_for_inode(const struct demands *demands, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (node_same(&demands->items[i].object->node, &demands->items[index].object->node))
            return false;
    return true;
}

static bool is_on_way(const struct walk *walk, const struct node *directory)
{
    for (size_t i = 0; i < walk->step_count; i++)
        if (node_same(&walk->steps[i].object.node, directory))
            return true;
    return false;
}

static struct earlier_fix *find_earlier(const struct earlier_fixes *earlier,
                                        const struct node *node)
{
    for (size_t i = 0; earlier != NULL && i < earlier->count; i++)
        if (node_same(&earlier->items[i].directory, node))
            return &earlier->items[i];
    return NULL;
}

/* A directory that the tree has left is not met again, so the list stays as short as the way. */
static void remember(struct earlier_fixes *earlier, const struct walk *walk,
                     const struct demands *demands)
{
    size_t kept = 0;
    for (size_t i = 0; i < earlier->count; i++)
        if (is_on_way(walk, &earlier->items[i].directory))
            earlier->items[kept++] = earlier->items[i];
    earlier->count = kept;

    for (size_t i = 0; i < demands->count; i++) {
        const struct demand *demand = &demands->items[i];
        struct earlier_fix *known = find_earlier(earlier, &demand->object->node);
        if (known != NULL) {
            known->rights |= demand->rights;
        } else if (S_ISDIR(demand->object->node.mode)) {
            earlier->items = resize(earlier->items, earlier->count + 1, sizeof *earlier->items);
            earlier->items[earlier->count++] =
                (struct earlier_fix){demand->object->node, demand->rights};
        }
    }
}

struct fix fix_plan(const struct subject *subject, const struct check_result *results, size_t count,
                    struct earlier_fixes *earlier)
{
    struct fix fix = {0};
    AUTO(demands_release) struct demands demands = {0};
    AUTO_FREE size_t *ends = resize(NULL, count, sizeof *ends); /* of each result's demands */
    bool possible = true;
    for (size_t i = 0; possible && i < count; i++) {
        if (results[i].question->kind == ASK_NEED) {
            possible = demands_gather(&demands, subject, &results[i]);
            fix.partial |= results[i].verdict.doubt == DOUBT_HIDDEN;
        }
        ends[i] = demands.count;
    }
    for (size_t i = 0; i < demands.count; i++) {
        const struct earlier_fix *known = find_earlier(earlier, &demands.items[i].object->node);
        demands.items[i].rights |= known != NULL ? known->rights : 0;
    }
    for (size_t i = 0, next = 0; possible && i < count; i++)
        for (; possible && next < ends[i]; next++)
            possible =
                !is_first_for_inode(&demands, next) ||
                change_inode(&fix, subject, &results[i], &demands, demands.items[next].object);
    if (!possible)
        fix_release(&fix);
    else if (earlier != NULL)
        remember(earlier, subject->walk, &demands);
    return fix;
}

void earlier_fixes_release(struct earlier_fixes *earlier)
{
    free(earlier->items);
    *earlier = (struct earlier_fixes){0};
}

struct fix repair_plan(const struct subject *subject, const struct check_result *result)
{
    struct fix repair = {0};
    AUTO(demands_release) struct demands demands = {0};
    bool possible = result->question->kind != ASK_NEED && demands_gather(&demands, subject, result);
    for (size_t i = 0; possible && i < demands.count; i++)
        possible = !is_first_for_inode(&demands, i) ||
                   change_inode(&repair, subject, result, &demands, demands.items[i].object);
    if (!possible)
        fix_release(&repair);
    return repair;
}
