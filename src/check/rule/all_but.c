/*
 * "Everybody" is each account of the user database, each uid that an owner or ACL on the way names,
 * and a stranger who stands for all whom nothing there names.
 */
#include "check/rule/rules.h"

#include <stdlib.h>
#include <string.h>

struct ids {
    uint32_t *items;
    size_t count;
};

/* One question, put to one user after another. */
struct user_scan {
    const struct subject *subject;
    struct ids uids, gids;              /* all that the objects involved name */
    const struct verdict *for_stranger; /* what keeps out those who are not named */
    struct check_result *findings;      /* the allowed users and grant sources so far */
    struct check_result worst;          /* of those who are named */
};

static bool ids_hold(const struct ids *ids, uint32_t id)
{
    for (size_t i = 0; i < ids->count; i++)
        if (ids->items[i] == id)
            return true;
    return false;
}

static void ids_add(struct ids *ids, uint32_t id)
{
    if (id == NO_UID || ids_hold(ids, id))
        return;
    ids->items = resize(ids->items, ids->count + 1, sizeof id);
    ids->items[ids->count++] = id;
}

static void collect_ids(void *context, const struct object *object)
{
    struct user_scan *scan = context;
    if (object->node.mode == 0)
        return;
    ids_add(&scan->uids, object->node.uid);
    ids_add(&scan->gids, object->node.gid);
    for (size_t i = 0; i < object->acl.count; i++) {
        const struct acl_entry *entry = &object->acl.entries[i];
        if (entry->tag == ACL_USER || entry->tag == ACL_GROUP)
            ids_add(entry->tag == ACL_USER ? &scan->uids : &scan->gids, entry->id);
    }
}

static bool is_named(const struct user_scan *scan, const struct user *user)
{
    bool named = ids_hold(&scan->uids, user->uid) || ids_hold(&scan->gids, user->gid);
    for (size_t i = 0; !named && i < user->group_count; i++)
        named = ids_hold(&scan->gids, user->groups[i]);
    return named;
}

static bool is_exempt(const struct check_request *request, const struct user *user)
{
    for (size_t i = 0; i < request->exempt.count; i++) {
        const struct owner who = request->exempt.items[i];
        /* The group of a uid that has no account is only a guess. */
        if (who.uid != NO_UID ? who.uid == user->uid
                              : user_in_group(user, who.gid) &&
                                    user_cache_has_uid(request->user_cache, user->uid))
            return true;
    }
    return user->uid == 0;
}

static struct grant_source grant_source_for(const struct user *user, const struct object *object,
                                            unsigned rights)
{
    const struct grant grant = grant_for(user, object, rights);
    if (grant.entry != NULL && grant.entry->tag != ACL_GROUP_OBJ)
        return (struct grant_source){
            NULL, grant.entry->tag == ACL_USER ? RULE_ACL_USER : RULE_ACL_GROUP, grant.entry->id};
    if (grant.entry != NULL || grant.rule == RULE_MODE_GROUP)
        return (struct grant_source){NULL, grant.entry != NULL ? RULE_ACL_GROUP : RULE_MODE_GROUP,
                                     object->node.gid};
    return (struct grant_source){NULL, grant.rule,
                                 grant.rule == RULE_MODE_OWNER ? user->uid : ANY_ID};
}

static void add_grant_source(struct check_result *findings, const struct user *user,
                             const struct object *object, unsigned rights)
{
    struct grant_source source = grant_source_for(user, object, rights);
    for (size_t i = 0; i < findings->grant_source_count; i++) {
        const struct grant_source *known = &findings->grant_sources[i];
        if (known->rule == source.rule && known->id == source.id &&
            strcmp(known->path, object->path) == 0)
            return;
    }
    source.path = copy_string(object->path);
    findings->grant_sources =
        resize(findings->grant_sources, findings->grant_source_count + 1, sizeof source);
    findings->grant_sources[findings->grant_source_count++] = source;
}

/* Records what lets the user in: what passes each blocker of a stranger, and the last right. */
static void add_allowed_user(struct user_scan *scan, const struct user *user,
                             const struct check_result *result)
{
    users_add(&scan->findings->allowed_users, user_copy(user));
    for (size_t i = 0; i < scan->for_stranger->blocker_count; i++) {
        const struct blocker *blocker = &scan->for_stranger->blockers[i];
        if (rule_is_permission(blocker->rule))
            add_grant_source(scan->findings, user, blocker->object, blocker->wanted);
    }
    const struct required_right required = required_right_of(result);
    add_grant_source(scan->findings, user, required.object, required.right);
}

static unsigned severity(enum code code)
{
    return code == CODE_ALLOWED     ? 4
           : code == CODE_UNCERTAIN ? 3
           : code == CODE_OS_ERROR  ? 2
                                    : code == CODE_MISSING;
}

static void keep_worse(struct check_result *kept, struct check_result other)
{
    if (severity(other.code) > severity(kept->code)) {
        check_result_release(kept);
        *kept = other;
    } else {
        check_result_release(&other);
    }
}

static void try_user(struct user_scan *scan, const struct user *user)
{
    if (is_exempt(scan->subject->request, user))
        return;
    const struct check_result result =
        evaluate_access_as(*scan->subject, user, scan->findings->question);
    if (result.code == CODE_ALLOWED)
        add_allowed_user(scan, user, &result);
    keep_worse(&scan->worst, result);
}

/* The group of a uid that has no account is only a guess, so it must not keep that uid out. */
static void try_uid(struct user_scan *scan, uid_t uid)
{
    struct user_cache *cache = scan->subject->request->user_cache;
    const size_t allowed_users = scan->findings->allowed_users.count;
    try_user(scan, user_cache_by_uid(cache, uid));
    if (scan->findings->allowed_users.count == allowed_users && !user_cache_has_uid(cache, uid))
        try_user(scan, &(struct user){
                           .uid = uid, .gid = ANY_ID, .accounts = scan->subject->user->accounts});
}

static void try_named_users(struct user_scan *scan)
{
    const struct users *everyone = user_cache_accounts(scan->subject->request->user_cache);
    struct ids listed = {0};
    for (size_t i = 0; i < everyone->count; i++) {
        const struct user *user = &everyone->items[i];
        if (ids_hold(&scan->uids, user->uid))
            ids_add(&listed, user->uid);
        if (is_named(scan, user))
            try_user(scan, user);
    }
    for (size_t i = 0; i < scan->uids.count; i++)
        if (!ids_hold(&listed, scan->uids.items[i]) && scan->uids.items[i] != 0)
            try_uid(scan, scan->uids.items[i]);
    free(listed.items);
}

void evaluate_all_but(const struct subject *subject, struct check_result *result)
{
    const struct user stranger = {
        .uid = ANY_ID, .gid = ANY_ID, .accounts = subject->user->accounts};
    struct check_result answer = evaluate_access_as(*subject, &stranger, result->question);
    struct check_result findings = {.question = result->question};
    struct user_scan scan = {
        .subject = subject, .for_stranger = &answer.verdict, .findings = &findings};
    if (answer.code == CODE_ALLOWED)
        add_allowed_user(&scan, &stranger, &answer);

    result_each_object(subject, &answer, collect_ids, &scan);
    try_named_users(&scan);
    free(scan.uids.items);
    free(scan.gids.items);

    keep_worse(&answer, scan.worst);
    *result = answer;
    result->allowed_users = findings.allowed_users;
    result->grant_sources = findings.grant_sources;
    result->grant_source_count = findings.grant_source_count;
    if (result->code == CODE_ALLOWED)
        verdict_release(&result->verdict);
}
