#include "check/fix/plan.h"

#include "base/text.h"
#include "check/fix/solve.h"
#include "check/rule/rules.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

/*
 * Constraints are added in stages. An asserted mode may already meet a need, or close a directory,
 * and a change made for that need or denial would then be needless, or in conflict.
 */
enum {
    STAGE_ASSERTIONS,
    STAGE_NEEDS,
    STAGE_DENIALS,
    MAX_ROUNDS = 64, /* only a tree that keeps changing takes more */
};

static unsigned stage_of(const struct question *question)
{
    return question->kind == ASK_NEED   ? STAGE_NEEDS
           : question->kind == ASK_DENY ? STAGE_DENIALS
                                        : STAGE_ASSERTIONS;
}

static int compare_inodes(const void *a, const void *b)
{
    return node_order(&((const struct planned_inode *)a)->found.node,
                      &((const struct planned_inode *)b)->found.node);
}

static struct planned_inode *find(const struct fix_plan *plan, const struct object *object)
{
    const struct planned_inode key = {.found.node = object->node};
    struct planned_inode *const *found = tfind(&key, &plan->index, compare_inodes);
    return found != NULL ? *found : NULL;
}

void fix_plan_overlay(const void *context, struct object *object)
{
    const struct planned_inode *inode = find(context, object);
    if (inode == NULL || inode->in_conflict)
        return;
    /*
     * An idmapped mount may number the owners differently, so an id is copied only if it changes.
     */
    if (inode->wanted.node.uid != inode->found.node.uid)
        object->node.uid = inode->wanted.node.uid;
    if (inode->wanted.node.gid != inode->found.node.gid)
        object->node.gid = inode->wanted.node.gid;
    object->node.mode = inode->wanted.node.mode;
    object->loses_capabilities = inode->wanted.loses_capabilities;
    acl_release(&object->acl);
    object->acl = acl_copy(&inode->wanted.acl);
}

/* NULL if the inode is in conflict, or no command could change it. */
static struct planned_inode *find_or_add(struct fix_plan *plan, const struct subject *subject,
                                         const struct check_result *result,
                                         const struct object *object)
{
    struct planned_inode *inode = find(plan, object);
    if (inode != NULL)
        return inode->in_conflict ? NULL : inode;
    const struct operand operand = operand_for(subject, result, object);
    if (operand.path == NULL)
        return NULL;
    inode = resize(NULL, 1, sizeof *inode);
    *inode = (struct planned_inode){
        .found = object_copy(object), .wanted = object_copy(object), .operand = operand};
    if (tsearch(inode, &plan->index, compare_inodes) == NULL)
        memory_exhausted();
    plan->inodes = resize(plan->inodes, plan->inode_count + 1, sizeof(struct planned_inode *));
    return plan->inodes[plan->inode_count++] = inode;
}

static void add_title(struct planned_inode *inode, const char *title)
{
    AUTO_FREE char *known = text_format("; %s; ", inode->checks != NULL ? inode->checks : "");
    AUTO_FREE char *sought = text_format("; %s; ", title);
    if (strstr(known, sought) == NULL)
        text_append(&inode->checks, "%s%s", inode->checks != NULL ? "; " : "", title);
}

/* Adds all of them or none. `title` names the check, and may be NULL. */
static bool add_constraints(struct fix_plan *plan, const struct subject *subject,
                            const struct check_result *result,
                            const struct constraints *constraints, const char *title)
{
    for (size_t i = 0; i < constraints->count; i++)
        if (find_or_add(plan, subject, result, constraints->items[i].object) == NULL)
            return false;
    for (size_t i = 0; i < constraints->count; i++) {
        struct constraint constraint = constraints->items[i];
        struct planned_inode *inode = find(plan, TAKE(constraint.object));
        if (!constraints_include(&inode->constraints, &constraint)) {
            constraints_add(&inode->constraints, constraint);
            if (title != NULL)
                add_title(inode, title);
            inode->dirty = true;
        }
    }
    return true;
}

/* A check that the plan has broken. */
struct regression {
    struct fix_plan *plan;
    const char *title;
    bool blames_narrowing; /* even a change that only takes bits from the mode is a suspect */
};

/* Gives up the change that is planned for the object, if it may have caused the regression. */
static void withdraw(void *context, const struct object *object)
{
    const struct regression *regression = context;
    struct planned_inode *inode = find(regression->plan, object);
    if (inode == NULL || inode->in_conflict)
        return;
    AUTO(object_release) struct object harmless = object_copy(&inode->found);
    const struct object *wanted = &inode->wanted;
    if (!regression->blames_narrowing)
        object_set_mode(&harmless, harmless.node.mode & wanted->node.mode);
    if (wanted->node.uid != harmless.node.uid || wanted->node.gid != harmless.node.gid ||
        wanted->node.mode != harmless.node.mode || !acl_equal(&wanted->acl, &harmless.acl)) {
        add_title(inode, regression->title);
        inode->in_conflict = regression->plan->new_conflict = true;
    }
}

/*
 * Withdraws the likeliest causes of a regression: changes to its blockers; failing that, changes on
 * its way that do more than narrow a mode; failing that, any change on its way.
 */
static void withdraw_causes(struct fix_plan *plan, const struct subject *subject,
                            const struct check_result *result, const char *title)
{
    for (size_t i = 0; i < result->verdict.blocker_count; i++)
        withdraw(&(struct regression){plan, title, true}, result->verdict.blockers[i].object);
    if (!plan->new_conflict)
        result_each_object(subject, result, withdraw, &(struct regression){plan, title, false});
    if (!plan->new_conflict)
        result_each_object(subject, result, withdraw, &(struct regression){plan, title, true});
}

static int compare_titles(const void *a, const void *b)
{
    return strcmp(a, b);
}

/* Whether the check failed in round 0, which sees the files as they are, with nothing planned. */
static bool failed_at_first(struct fix_plan *plan, const struct subject *subject,
                            const struct check_result *result)
{
    AUTO_FREE char *title = request_title(subject->request, result->question, subject->path);
    if (tfind(title, &plan->old_failures, compare_titles) != NULL)
        return true;
    if (plan->round == 0 && tsearch(TAKE(title), &plan->old_failures, compare_titles) == NULL)
        memory_exhausted();
    return plan->round == 0;
}

void fix_plan_add_result(struct fix_plan *plan, const struct subject *subject,
                         const struct check_result *result)
{
    if (result->status == STATUS_OK)
        return;
    AUTO_FREE char *title = request_title(subject->request, result->question, NULL);
    plan->unmet = resize(plan->unmet, plan->unmet_count + 1, sizeof title);
    plan->unmet[plan->unmet_count++] = text_format("%s: %s", title, result->details);
    const bool is_old = failed_at_first(plan, subject, result);
    if (stage_of(result->question) > plan->stage)
        return;

    AUTO(constraints_release) struct constraints constraints = {0};
    const bool taken = (result->question->kind != ASK_NEED || result->code == CODE_DENIED) &&
                       constraints_gather(&constraints, subject, result) &&
                       result->verdict.doubt != DOUBT_HIDDEN &&
                       add_constraints(plan, subject, result, &constraints, title);
    if (!taken && !is_old && result->status == STATUS_ERROR)
        withdraw_causes(plan, subject, result, title);
}

/* Returns whether any constraint was new. */
static bool solve_dirty(struct fix_plan *plan)
{
    bool any = false;
    for (size_t i = 0; i < plan->inode_count; i++) {
        struct planned_inode *inode = plan->inodes[i];
        struct object solution;
        if (!inode->dirty || inode->in_conflict)
            continue;
        any = true;
        inode->dirty = false;
        if (solve_inode(&inode->found, &inode->constraints, plan->protections, &solution)) {
            object_release(&inode->wanted);
            inode->wanted = solution;
        } else {
            inode->in_conflict = plan->new_conflict = true;
        }
    }
    return any;
}

/* Drops every constraint but keeps the conflicts, so that changes made for their sake go too. */
static void start_again(struct fix_plan *plan)
{
    for (size_t i = 0; i < plan->inode_count; i++) {
        struct planned_inode *inode = plan->inodes[i];
        constraints_release(&inode->constraints);
        object_release(&inode->wanted);
        inode->wanted = object_copy(&inode->found);
        if (!inode->in_conflict)
            free(TAKE(inode->checks));
    }
    plan->new_conflict = false;
    plan->stage = STAGE_ASSERTIONS;
}

static void clear_unmet(struct fix_plan *plan)
{
    for (size_t i = 0; i < plan->unmet_count; i++)
        free(plan->unmet[i]);
    plan->unmet_count = 0;
}

bool fix_plan_next_round(struct fix_plan *plan)
{
    if (plan->unmet_count == 0 || ++plan->round == MAX_ROUNDS)
        return false;
    const bool changed = solve_dirty(plan);
    if (plan->new_conflict)
        start_again(plan);
    else if (plan->stage < STAGE_DENIALS)
        plan->stage++;
    else if (!changed)
        return false;
    clear_unmet(plan);
    return true;
}

static void free_inode(void *pointer)
{
    struct planned_inode *inode = pointer;
    object_release(&inode->found);
    object_release(&inode->wanted);
    constraints_release(&inode->constraints);
    free(inode->operand.path);
    free(inode->checks);
    free(inode);
}

void fix_plan_release(struct fix_plan *plan)
{
    tdestroy(plan->index, free_inode);
    tdestroy(plan->old_failures, free);
    free(plan->inodes);
    clear_unmet(plan);
    free(plan->unmet);
    *plan = (struct fix_plan){0};
}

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

/* A grant may widen the ACL's mask, which shows as the group's bits, beyond an asserted mode. */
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
static bool could_become_setid_root(const struct check_request *request, const struct node *from,
                                    const struct node *to)
{
    return !S_ISDIR(to->mode) && (to->mode & ~from->mode & (S_ISUID | S_ISGID)) &&
           (request_asks(request, ASK_SECURE) || request_asks(request, ASK_KNOWN_OWNER) ||
            request_asks(request, ASK_DENY));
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

/* The tree never returns to a directory that it has left, so only those on the walk are kept. */
static void remember(struct earlier_fixes *earlier, const struct walk *walk,
                     const struct fix_plan *plan)
{
    size_t kept = 0;
    for (size_t i = 0; i < earlier->count; i++)
        if (is_on_way(walk, &earlier->items[i].directory))
            earlier->items[kept++] = earlier->items[i];
    earlier->count = kept;

    for (size_t i = 0; i < plan->inode_count; i++) {
        const struct planned_inode *inode = plan->inodes[i];
        if (!S_ISDIR(inode->found.node.mode))
            continue;
        struct earlier_fix *known = find_earlier(earlier, &inode->found.node);
        if (known == NULL) {
            earlier->items = resize(earlier->items, earlier->count + 1, sizeof *known);
            known = &earlier->items[earlier->count++];
            *known = (struct earlier_fix){inode->found.node, 0};
        }
        for (size_t j = 0; j < inode->constraints.count; j++)
            known->rights |= inode->constraints.items[j].rights;
    }
}

void earlier_fixes_release(struct earlier_fixes *earlier)
{
    free(earlier->items);
    *earlier = (struct earlier_fixes){0};
}

/* One round, with no overlay, for those results that are needs or for those that are not. */
static struct fix plan_path(const struct subject *subject, const struct check_result *results,
                            size_t count, bool for_needs, struct earlier_fixes *earlier)
{
    AUTO(fix_plan_release) struct fix_plan plan = {.protections = subject->protections};
    struct fix fix = {0};
    for (const struct check_result *result = results; result < results + count; result++) {
        if ((result->question->kind == ASK_NEED) != for_needs)
            continue;
        AUTO(constraints_release) struct constraints constraints = {0};
        if (!constraints_gather(&constraints, subject, result))
            return (struct fix){0};
        for (size_t i = 0; i < constraints.count; i++) {
            const struct earlier_fix *known =
                find_earlier(earlier, &constraints.items[i].object->node);
            constraints.items[i].rights |= known != NULL ? known->rights : 0;
        }
        if (!add_constraints(&plan, subject, result, &constraints, NULL))
            return (struct fix){0};
        fix.partial |= for_needs && result->verdict.doubt == DOUBT_HIDDEN;
    }

    (void)solve_dirty(&plan);
    for (size_t i = 0; i < plan.inode_count; i++) {
        const struct planned_inode *inode = plan.inodes[i];
        if (inode->in_conflict ||
            could_become_setid_root(subject->request, &inode->found.node, &inode->wanted.node) ||
            (for_needs && breaks_assertion(subject, &inode->found, &inode->wanted))) {
            fix_release(&fix);
            return fix;
        }
        fix_add_change(&fix, inode->operand, &inode->found, &inode->wanted);
    }
    if (earlier != NULL)
        remember(earlier, subject->walk, &plan);
    return fix;
}

struct fix plan_fix(const struct subject *subject, const struct check_result *results, size_t count,
                    struct earlier_fixes *earlier)
{
    return plan_path(subject, results, count, true, earlier);
}

struct fix plan_repair(const struct subject *subject, const struct check_result *result)
{
    return plan_path(subject, result, 1, false, NULL);
}
