#include "check/fix/constraint.h"

#include "check/rule/rules.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void constraints_add(struct constraints *constraints, struct constraint constraint)
{
    const struct owners owners = constraint.owners;
    constraint.owners = (struct owners){0};
    for (size_t i = 0; i < owners.count; i++)
        owners_add(&constraint.owners, owners.items[i]);
    constraint.user = user_copy(&constraint.user);
    constraints->items = resize(constraints->items, constraints->count + 1, sizeof constraint);
    constraints->items[constraints->count++] = constraint;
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

bool constraints_include(const struct constraints *constraints, const struct constraint *constraint)
{
    for (size_t i = 0; i < constraints->count; i++) {
        const struct constraint *known = &constraints->items[i];
        if (known->kind == constraint->kind && known->user_cache == constraint->user_cache &&
            known->asserted == constraint->asserted && known->required == constraint->required &&
            known->forbidden == constraint->forbidden && known->rights == constraint->rights &&
            same_user(&known->user, &constraint->user) &&
            same_items(known->owners.items, known->owners.count, constraint->owners.items,
                       constraint->owners.count, sizeof *known->owners.items))
            return true;
    }
    return false;
}

void constraints_release(struct constraints *constraints)
{
    for (size_t i = 0; i < constraints->count; i++) {
        owners_release(&constraints->items[i].owners);
        user_release(&constraints->items[i].user);
    }
    free(constraints->items);
    *constraints = (struct constraints){0};
}

static void add_access(struct constraints *constraints, enum constraint_kind kind,
                       const struct object *object, const struct user *user, unsigned rights)
{
    constraints_add(
        constraints,
        (struct constraint){.kind = kind, .object = object, .user = *user, .rights = rights});
}

static bool gather_grants(struct constraints *constraints, const struct user *user,
                          const struct check_result *result)
{
    const struct verdict *verdict = &result->verdict;
    for (size_t i = 0; i < verdict->blocker_count; i++) {
        const struct blocker *blocker = &verdict->blockers[i];
        /* That would let the user replace whatever else lies there, perhaps in /etc or in /. */
        if (result->question->need == NEED_MKDIR && result->walk->end != WALK_FOUND &&
            (blocker->wanted & W_OK))
            return false;
        /* Where the capabilities of a process do not reach, its uid can still be given rights. */
        const bool out_of_scope = blocker->rule == RULE_UNMAPPED_ID && user->scope != NULL;
        if (rule_is_permission(blocker->rule) || out_of_scope)
            add_access(constraints, CONSTRAINT_GRANT, blocker->object, user, blocker->wanted);
        else if (blocker->rule != RULE_INTERPRETER || !blocker->doubtful)
            return false;
    }
    if (verdict->doubt == DOUBT_SCRIPT)
        add_access(constraints, CONSTRAINT_GRANT, verdict->doubted, user, R_OK);
    else if (verdict->doubt != DOUBT_NONE && verdict->doubt != DOUBT_HIDDEN)
        return false;
    return result->stopped_by == 0 || result->stopped_by == EACCES;
}

static void gather_denials(struct constraints *constraints, const struct user *user,
                           const struct check_result *result)
{
    const struct required_right required = required_right_of(result);
    if (result->allowed_users.count == 0)
        add_access(constraints, CONSTRAINT_DENY, required.object, user, required.right);
    for (size_t i = 0; i < result->allowed_users.count; i++)
        add_access(constraints, CONSTRAINT_DENY, required.object, &result->allowed_users.items[i],
                   required.right);
}

static bool gather_weak_points(struct constraints *constraints, const struct check_request *request,
                               const struct verdict *verdict)
{
    AUTO(owners_release) struct owners trusted = secure_trusted(request);
    for (size_t i = 0; i < verdict->blocker_count; i++) {
        const struct blocker *blocker = &verdict->blockers[i];
        constraints_add(constraints, (struct constraint){.kind = blocker->rule == RULE_MODE_OWNER
                                                                     ? CONSTRAINT_OWNER
                                                                     : CONSTRAINT_NO_WRITERS,
                                                         .object = blocker->object,
                                                         .owners = trusted});
    }
    return verdict->doubt == DOUBT_NONE;
}

static bool gather_assertion(struct constraints *constraints, struct user_cache *cache,
                             const struct check_result *result)
{
    const struct question *question = result->question;
    struct constraint constraint = {.kind = CONSTRAINT_MODE, .object = &result->walk->target};
    const mode_t mode = asserted_mode(question, &constraint.object->node);
    switch (question->kind) {
    case ASK_OWNER:
        constraint.kind = CONSTRAINT_OWNER;
        constraint.owners = question->owners;
        constraint.asserted = true;
        break;
    case ASK_KNOWN_OWNER:
        constraint.kind = CONSTRAINT_KNOWN_OWNER;
        constraint.user_cache = cache;
        break;
    case ASK_STICKY:
        constraint.kind = CONSTRAINT_STICKY;
        break;
    case ASK_NO_CAPABILITIES:
        constraint.kind = CONSTRAINT_NO_CAPABILITIES;
        break;
    case ASK_MODE:
    case ASK_MAX_MODE:
    case ASK_MIN_MODE:
        constraint.required = question->kind != ASK_MAX_MODE ? mode : 0;
        constraint.forbidden = question->kind != ASK_MIN_MODE ? ALLPERMS & ~mode : 0;
        break;
    default:
        return false;
    }
    constraints_add(constraints, constraint);
    return true;
}

bool constraints_gather(struct constraints *constraints, const struct subject *subject,
                        const struct check_result *result)
{
    if (result->question->kind == ASK_NEED)
        return gather_grants(constraints, subject->user, result);
    if (result->code == CODE_INSECURE)
        return gather_weak_points(constraints, subject->request, &result->verdict);
    if (result->code == CODE_MISMATCH)
        return gather_assertion(constraints, subject->request->user_cache, result);
    if (result->code == CODE_ALLOWED)
        gather_denials(constraints, subject->user, result);
    return result->code == CODE_ALLOWED;
}
