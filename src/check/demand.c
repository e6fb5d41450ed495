#include "check/demand.h"

#include "check/assertions.h"
#include "check/needs.h"
#include "check/secure.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

void demands_add(struct demands *demands, struct demand demand)
{
    const struct owners owners = demand.owners;
    demand.owners = (struct owners){0};
    for (size_t i = 0; i < owners.count; i++)
        owners_add(&demand.owners, owners.items[i]);
    demand.user = user_copy(&demand.user);
    demands->items = resize(demands->items, demands->count + 1, sizeof demand);
    demands->items[demands->count++] = demand;
}

static bool same_items(const void *a, size_t a_count, const void *b, size_t b_count, size_t size)
{
    return a_count == b_count && (a_count == 0 || memcmp(a, b, a_count * size) == 0);
}

static bool same_user(const struct user *a, const struct user *b)
{
    return a->uid == b->uid && a->gid == b->gid && a->capabilities == b->capabilities &&
           a->scope == b->scope &&
           same_items(a->groups, a->group_count, b->groups, b->group_count, sizeof *a->groups);
}

bool demands_include(const struct demands *demands, const struct demand *demand)
{
    for (size_t i = 0; i < demands->count; i++) {
        const struct demand *known = &demands->items[i];
        if (known->kind == demand->kind && known->site == demand->site &&
            known->asserted == demand->asserted && known->required == demand->required &&
            known->forbidden == demand->forbidden && known->rights == demand->rights &&
            same_user(&known->user, &demand->user) &&
            same_items(known->owners.items, known->owners.count, demand->owners.items,
                       demand->owners.count, sizeof *known->owners.items))
            return true;
    }
    return false;
}

void demands_release(struct demands *demands)
{
    for (size_t i = 0; i < demands->count; i++) {
        owners_release(&demands->items[i].owners);
        user_release(&demands->items[i].user);
    }
    free(demands->items);
    *demands = (struct demands){0};
}

static void add_access(struct demands *demands, enum demand_kind kind, const struct object *object,
                       const struct user *user, unsigned rights)
{
    demands_add(demands,
                (struct demand){.kind = kind, .object = object, .user = *user, .rights = rights});
}

static bool gather_grants(struct demands *demands, const struct user *user,
                          const struct check_result *result)
{
    const struct verdict *verdict = &result->verdict;
    for (size_t i = 0; i < verdict->blocker_count; i++) {
        const struct blocker *blocker = &verdict->blockers[i];
        /* Where the capabilities of a process do not reach, its uid can still be given rights. */
        const bool out_of_scope = blocker->rule == RULE_UNMAPPED_ID && user->scope != NULL;
        if (rule_is_permission(blocker->rule) || out_of_scope)
            add_access(demands, DEMAND_GRANT, blocker->object, user, blocker->wanted);
        else if (blocker->rule != RULE_INTERPRETER || !blocker->doubtful)
            return false;
    }
    if (verdict->doubt == DOUBT_SCRIPT)
        add_access(demands, DEMAND_GRANT, verdict->doubted, user, R_OK);
    else if (verdict->doubt != DOUBT_NONE && verdict->doubt != DOUBT_HIDDEN)
        return false;
    return result->stopped_by == 0 || result->stopped_by == EACCES;
}

static void gather_denials(struct demands *demands, const struct user *user,
                           const struct check_result *result)
{
    const struct gate gate = need_gate(result);
    if (result->intruders.count == 0)
        add_access(demands, DEMAND_DENY, gate.object, user, gate.right);
    for (size_t i = 0; i < result->intruders.count; i++)
        add_access(demands, DEMAND_DENY, gate.object, &result->intruders.items[i], gate.right);
}

static bool gather_weak_points(struct demands *demands, const struct check_request *request,
                               const struct verdict *verdict)
{
    AUTO(owners_release) struct owners trusted = secure_trusted(request);
    for (size_t i = 0; i < verdict->blocker_count; i++) {
        const struct blocker *blocker = &verdict->blockers[i];
        demands_add(demands,
                    (struct demand){.kind = blocker->rule == RULE_MODE_OWNER ? DEMAND_OWNER
                                                                             : DEMAND_NO_WRITERS,
                                    .object = blocker->object,
                                    .owners = trusted});
    }
    return verdict->doubt == DOUBT_NONE;
}

static bool gather_assertion(struct demands *demands, struct site *site,
                             const struct check_result *result)
{
    const struct question *question = result->question;
    struct demand demand = {.kind = DEMAND_MODE, .object = &result->walk->target};
    const mode_t mode = asserted_mode(question, &demand.object->node);
    switch (question->kind) {
    case ASK_OWNER:
        demand.kind = DEMAND_OWNER;
        demand.owners = question->owners;
        demand.asserted = true;
        break;
    case ASK_KNOWN_OWNER:
        demand.kind = DEMAND_KNOWN_OWNER;
        demand.site = site;
        break;
    case ASK_STICKY:
        demand.kind = DEMAND_STICKY;
        break;
    case ASK_MODE:
    case ASK_MAX_MODE:
    case ASK_MIN_MODE:
        demand.required = question->kind != ASK_MAX_MODE ? mode : 0;
        demand.forbidden = question->kind != ASK_MIN_MODE ? ALLPERMS & ~mode : 0;
        break;
    default:
        return false;
    }
    demands_add(demands, demand);
    return true;
}

bool demands_gather(struct demands *demands, const struct subject *subject,
                    const struct check_result *result)
{
    if (result->question->kind == ASK_NEED)
        return gather_grants(demands, subject->user, result);
    if (result->code == CODE_INSECURE)
        return gather_weak_points(demands, subject->request, &result->verdict);
    if (result->code == CODE_MISMATCH)
        return gather_assertion(demands, subject->request->site, result);
    if (result->code == CODE_ALLOWED)
        gather_denials(demands, subject->user, result);
    return result->code == CODE_ALLOWED;
}
