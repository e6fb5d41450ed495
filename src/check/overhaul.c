#include "check/overhaul.h"

#include "base/text.h"
#include "check/settle.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

/*
 * Demands are heard in stages. An asserted mode may well meet a need, or close a directory, and a
 * change made for that need or denial would then be needless, or in conflict.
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

static int compare_inodes(const void *left, const void *right)
{
    const struct node *a = &((const struct overhauled *)left)->found.node;
    const struct node *b = &((const struct overhauled *)right)->found.node;
    if (a->device != b->device)
        return a->device < b->device ? -1 : 1;
    return a->inode < b->inode ? -1 : a->inode > b->inode;
}

static struct overhauled *find(const struct overhaul *overhaul, const struct object *object)
{
    const struct overhauled key = {.found.node = object->node};
    struct overhauled *const *found = tfind(&key, &overhaul->index, compare_inodes);
    return found != NULL ? *found : NULL;
}

void overhaul_pretend(const struct overhaul *overhaul, struct object *object)
{
    const struct overhauled *inode = overhaul != NULL ? find(overhaul, object) : NULL;
    if (inode == NULL || inode->in_conflict)
        return;
    /* Another mount of it may number the owners differently, so only a change is copied. */
    if (inode->wanted.node.uid != inode->found.node.uid)
        object->node.uid = inode->wanted.node.uid;
    if (inode->wanted.node.gid != inode->found.node.gid)
        object->node.gid = inode->wanted.node.gid;
    object->node.mode = inode->wanted.node.mode;
    acl_release(&object->acl);
    object->acl = acl_copy(&inode->wanted.acl);
}

void overhaul_pretend_walk(const struct overhaul *overhaul, struct walk *walk)
{
    for (size_t i = 0; i < walk->step_count; i++)
        overhaul_pretend(overhaul, &walk->steps[i].object);
    if (walk->end == WALK_FOUND)
        overhaul_pretend(overhaul, &walk->target);
}

/* NULL if it cannot be changed. */
static struct overhauled *admit(struct overhaul *overhaul, const struct subject *subject,
                                const struct check_result *result, const struct object *object)
{
    struct overhauled *inode = find(overhaul, object);
    if (inode != NULL)
        return inode->in_conflict ? NULL : inode;
    const struct address address = address_of(subject, result, object);
    if (address.path == NULL)
        return NULL;
    inode = resize(NULL, 1, sizeof *inode);
    *inode = (struct overhauled){
        .found = object_copy(object), .wanted = object_copy(object), .address = address};
    if (tsearch(inode, &overhaul->index, compare_inodes) == NULL)
        memory_exhausted();
    overhaul->inodes =
        resize(overhaul->inodes, overhaul->inode_count + 1, sizeof(struct overhauled *));
    return overhaul->inodes[overhaul->inode_count++] = inode;
}

static void add_asker(struct overhauled *inode, const char *asker)
{
    AUTO_FREE char *known = text_format("; %s; ", inode->askers != NULL ? inode->askers : "");
    AUTO_FREE char *sought = text_format("; %s; ", asker);
    if (strstr(known, sought) == NULL)
        text_append(&inode->askers, "%s%s", inode->askers != NULL ? "; " : "", asker);
}

/* Takes all of them or none. */
static bool take_demands(struct overhaul *overhaul, const struct subject *subject,
                         const struct check_result *result, const struct demands *demands,
                         const char *asker)
{
    for (size_t i = 0; i < demands->count; i++)
        if (admit(overhaul, subject, result, demands->items[i].object) == NULL)
            return false;
    for (size_t i = 0; i < demands->count; i++) {
        struct demand demand = demands->items[i];
        struct overhauled *inode = find(overhaul, TAKE(demand.object));
        if (!demands_include(&inode->demands, &demand)) {
            demands_add(&inode->demands, demand);
            add_asker(inode, asker);
            inode->unsettled = true;
        }
    }
    return true;
}

/* If `narrowing_counts`, so does a change that only takes bits from the mode. */
static void veto(struct overhaul *overhaul, const struct object *object, bool narrowing_counts,
                 const char *asker)
{
    struct overhauled *inode = find(overhaul, object);
    if (inode == NULL || inode->in_conflict)
        return;
    AUTO(object_release) struct object harmless = object_copy(&inode->found);
    const struct object *wanted = &inode->wanted;
    if (!narrowing_counts)
        settle_mode(&harmless, harmless.node.mode & wanted->node.mode);
    if (wanted->node.uid != harmless.node.uid || wanted->node.gid != harmless.node.gid ||
        wanted->node.mode != harmless.node.mode || !acl_equal(&wanted->acl, &harmless.acl)) {
        add_asker(inode, asker);
        inode->in_conflict = overhaul->new_conflict = true;
    }
}

static void veto_walk(struct overhaul *overhaul, const struct walk *walk, bool narrowing_counts,
                      const char *asker)
{
    for (size_t i = 0; i < walk->step_count; i++)
        veto(overhaul, &walk->steps[i].object, narrowing_counts, asker);
    veto(overhaul, &walk->target, narrowing_counts, asker);
}

/* Withdraws the changes that may have broken a check, those that are most to blame if there are
 * any. */
static void veto_causes(struct overhaul *overhaul, const struct subject *subject,
                        const struct check_result *result, const char *asker)
{
    for (size_t i = 0; i < result->verdict.blocker_count; i++)
        veto(overhaul, result->verdict.blockers[i].object, true, asker);
    for (int narrowing_counts = 0; narrowing_counts < 2 && !overhaul->new_conflict;
         narrowing_counts++) {
        veto_walk(overhaul, result->walk, narrowing_counts, asker);
        if (subject->approach != NULL)
            veto_walk(overhaul, subject->approach, narrowing_counts, asker);
        for (size_t i = 0; result->interpreters != NULL && i < MAX_INTERPRETERS; i++)
            veto_walk(overhaul, &result->interpreters[i], narrowing_counts, asker);
        for (size_t i = 0; result->side_files != NULL && i < SQLITE_SIDE_FILES; i++)
            veto(overhaul, &result->side_files[i], narrowing_counts, asker);
    }
}

static int compare_titles(const void *a, const void *b)
{
    return strcmp(a, b);
}

/* The first round sees the files as they are. */
static bool failed_at_first(struct overhaul *overhaul, const struct subject *subject,
                            const struct check_result *result)
{
    AUTO_FREE char *title = request_title(subject->request, result->question, subject->path);
    if (tfind(title, &overhaul->old_failures, compare_titles) != NULL)
        return true;
    if (overhaul->round == 0 &&
        tsearch(TAKE(title), &overhaul->old_failures, compare_titles) == NULL)
        memory_exhausted();
    return overhaul->round == 0;
}

static void note_failure(struct overhaul *overhaul, const struct subject *subject,
                         const struct check_result *result)
{
    AUTO_FREE char *asker = request_title(subject->request, result->question, NULL);
    overhaul->leftovers = resize(overhaul->leftovers, overhaul->leftover_count + 1, sizeof asker);
    overhaul->leftovers[overhaul->leftover_count++] = text_format("%s: %s", asker, result->details);
    const bool is_old = failed_at_first(overhaul, subject, result);
    if (stage_of(result->question) > overhaul->stage)
        return;

    AUTO(demands_release) struct demands demands = {0};
    const bool taken = (result->question->kind != ASK_NEED || result->code == CODE_DENIED) &&
                       demands_gather(&demands, subject, result) &&
                       result->verdict.doubt != DOUBT_HIDDEN &&
                       take_demands(overhaul, subject, result, &demands, asker);
    if (!taken && !is_old && result->status == STATUS_ERROR)
        veto_causes(overhaul, subject, result, asker);
}

void overhaul_note(void *context, const struct report *report)
{
    for (size_t i = 0; i < report->count; i++)
        if (report->results[i].status != STATUS_OK)
            note_failure(context, report->subject, &report->results[i]);
}

/* Returns whether any demand was new. */
static bool settle_all(struct overhaul *overhaul)
{
    bool any = false;
    for (size_t i = 0; i < overhaul->inode_count; i++) {
        struct overhauled *inode = overhaul->inodes[i];
        struct object settled;
        if (!inode->unsettled || inode->in_conflict)
            continue;
        any = true;
        inode->unsettled = false;
        if (settle(&inode->found, &inode->demands, overhaul->protections, &settled)) {
            object_release(&inode->wanted);
            inode->wanted = settled;
        } else {
            inode->in_conflict = overhaul->new_conflict = true;
        }
    }
    return any;
}

/* Forgets all but the conflicts. */
static void start_again(struct overhaul *overhaul)
{
    for (size_t i = 0; i < overhaul->inode_count; i++) {
        struct overhauled *inode = overhaul->inodes[i];
        demands_release(&inode->demands);
        object_release(&inode->wanted);
        inode->wanted = object_copy(&inode->found);
        if (!inode->in_conflict)
            free(TAKE(inode->askers));
    }
    overhaul->new_conflict = false;
    overhaul->stage = STAGE_ASSERTIONS;
}

static void forget_leftovers(struct overhaul *overhaul)
{
    for (size_t i = 0; i < overhaul->leftover_count; i++)
        free(overhaul->leftovers[i]);
    overhaul->leftover_count = 0;
}

bool overhaul_next_round(struct overhaul *overhaul)
{
    if (overhaul->leftover_count == 0 || ++overhaul->round == MAX_ROUNDS)
        return false;
    const bool changed = settle_all(overhaul);
    if (overhaul->new_conflict)
        start_again(overhaul);
    else if (overhaul->stage < STAGE_DENIALS)
        overhaul->stage++;
    else if (!changed)
        return false;
    forget_leftovers(overhaul);
    return true;
}

static void free_inode(void *address)
{
    struct overhauled *inode = address;
    object_release(&inode->found);
    object_release(&inode->wanted);
    demands_release(&inode->demands);
    free(inode->address.path);
    free(inode->askers);
    free(inode);
}

void overhaul_release(struct overhaul *overhaul)
{
    tdestroy(overhaul->index, free_inode);
    tdestroy(overhaul->old_failures, free);
    free(overhaul->inodes);
    forget_leftovers(overhaul);
    free(overhaul->leftovers);
    *overhaul = (struct overhaul){0};
}
