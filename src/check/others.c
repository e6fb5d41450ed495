#include "check/others.h"

#include "base/text.h"
#include "check/needs.h"

#include <stdlib.h>
#include <string.h>

struct ids {
    uint32_t *items;
    size_t count;
};

/* One question, put to one user after another. */
struct inquiry {
    const struct subject *subject;
    struct ids uids, gids;              /* all that the objects involved name */
    const struct verdict *for_stranger; /* what keeps out those who are not named */
    struct check_result *findings;      /* the intruders and openings so far */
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

static void note_object(struct inquiry *inquiry, const struct object *object)
{
    if (object->node.mode == 0)
        return;
    ids_add(&inquiry->uids, object->node.uid);
    ids_add(&inquiry->gids, object->node.gid);
    for (size_t i = 0; i < object->acl.count; i++) {
        const struct acl_entry *entry = &object->acl.entries[i];
        if (entry->tag == ACL_USER || entry->tag == ACL_GROUP)
            ids_add(entry->tag == ACL_USER ? &inquiry->uids : &inquiry->gids, entry->id);
    }
}

static void note_walk(struct inquiry *inquiry, const struct walk *walk)
{
    for (size_t i = 0; i < walk->step_count; i++)
        note_object(inquiry, &walk->steps[i].object);
    note_object(inquiry, &walk->target);
}

static bool is_named(const struct inquiry *inquiry, const struct user *user)
{
    bool named = ids_hold(&inquiry->uids, user->uid) || ids_hold(&inquiry->gids, user->gid);
    for (size_t i = 0; !named && i < user->group_count; i++)
        named = ids_hold(&inquiry->gids, user->groups[i]);
    return named;
}

static bool is_exempt(const struct check_request *request, const struct user *user)
{
    for (size_t i = 0; i < request->exempt.count; i++) {
        const struct owner who = request->exempt.items[i];
        /* The group of a uid that has no account is only a guess. */
        if (who.uid != NO_UID
                ? who.uid == user->uid
                : user_in_group(user, who.gid) && site_knows_user(request->site, user->uid))
            return true;
    }
    return user->uid == 0;
}

static struct opening opening_for(const struct user *user, const struct object *object,
                                  unsigned rights)
{
    const struct grant grant = grant_for(user, object, rights);
    if (grant.entry != NULL && grant.entry->tag != ACL_GROUP_OBJ)
        return (struct opening){NULL, grant.entry->tag == ACL_USER ? RULE_ACL_USER : RULE_ACL_GROUP,
                                grant.entry->id};
    if (grant.entry != NULL || grant.rule == RULE_MODE_GROUP)
        return (struct opening){NULL, grant.entry != NULL ? RULE_ACL_GROUP : RULE_MODE_GROUP,
                                object->node.gid};
    return (struct opening){NULL, grant.rule, grant.rule == RULE_MODE_OWNER ? user->uid : ANY_ID};
}

static void add_opening(struct check_result *findings, const struct user *user,
                        const struct object *object, unsigned rights)
{
    struct opening opening = opening_for(user, object, rights);
    for (size_t i = 0; i < findings->opening_count; i++) {
        const struct opening *known = &findings->openings[i];
        if (known->rule == opening.rule && known->id == opening.id &&
            strcmp(known->path, object->path) == 0)
            return;
    }
    opening.path = copy_string(object->path);
    findings->openings = resize(findings->openings, findings->opening_count + 1, sizeof opening);
    findings->openings[findings->opening_count++] = opening;
}

/* A user gets in by whatever takes them past what stops a stranger, and by the last gate. */
static void add_intruder(struct inquiry *inquiry, const struct user *user,
                         const struct check_result *result)
{
    users_add(&inquiry->findings->intruders, user_copy(user));
    for (size_t i = 0; i < inquiry->for_stranger->blocker_count; i++) {
        const struct blocker *blocker = &inquiry->for_stranger->blockers[i];
        if (rule_is_permission(blocker->rule))
            add_opening(inquiry->findings, user, blocker->object, blocker->wanted);
    }
    const struct gate gate = need_gate(result);
    add_opening(inquiry->findings, user, gate.object, gate.right);
}

static unsigned badness(enum code code)
{
    return code == CODE_ALLOWED     ? 4
           : code == CODE_UNCERTAIN ? 3
           : code == CODE_OS_ERROR  ? 2
                                    : code == CODE_MISSING;
}

static struct check_result ask(struct subject subject, const struct user *user,
                               const struct question *question)
{
    subject.user = user;
    subject.steps_cleared = 0;
    struct check_result result = {.question = question};
    judge_need(&subject, &result);
    return result;
}

static void keep_worse(struct check_result *kept, struct check_result other)
{
    if (badness(other.code) > badness(kept->code)) {
        check_result_release(kept);
        *kept = other;
    } else {
        check_result_release(&other);
    }
}

static void try_user(struct inquiry *inquiry, const struct user *user)
{
    if (is_exempt(inquiry->subject->request, user))
        return;
    const struct check_result result = ask(*inquiry->subject, user, inquiry->findings->question);
    if (result.code == CODE_ALLOWED)
        add_intruder(inquiry, user, &result);
    keep_worse(&inquiry->worst, result);
}

/* The group of a uid that has no account is only a guess, so it must not keep that uid out. */
static void try_unlisted_user(struct inquiry *inquiry, uid_t uid)
{
    struct site *site = inquiry->subject->request->site;
    const size_t intruders = inquiry->findings->intruders.count;
    try_user(inquiry, site_unlisted_user(site, uid));
    if (inquiry->findings->intruders.count == intruders && !site_knows_user(site, uid))
        try_user(inquiry, &(struct user){.uid = uid,
                                         .gid = ANY_ID,
                                         .accounts = inquiry->subject->user->accounts});
}

static void try_named_users(struct inquiry *inquiry)
{
    const struct users *everyone = site_everyone(inquiry->subject->request->site);
    struct ids listed = {0};
    for (size_t i = 0; i < everyone->count; i++) {
        const struct user *user = &everyone->items[i];
        if (ids_hold(&inquiry->uids, user->uid))
            ids_add(&listed, user->uid);
        if (is_named(inquiry, user))
            try_user(inquiry, user);
    }
    for (size_t i = 0; i < inquiry->uids.count; i++)
        if (!ids_hold(&listed, inquiry->uids.items[i]) && inquiry->uids.items[i] != 0)
            try_unlisted_user(inquiry, inquiry->uids.items[i]);
    free(listed.items);
}

void judge_others(const struct subject *subject, struct check_result *result)
{
    const struct user stranger = {
        .uid = ANY_ID, .gid = ANY_ID, .accounts = subject->user->accounts};
    struct check_result answer = ask(*subject, &stranger, result->question);
    struct check_result findings = {.question = result->question};
    struct inquiry inquiry = {
        .subject = subject, .for_stranger = &answer.verdict, .findings = &findings};
    if (answer.code == CODE_ALLOWED)
        add_intruder(&inquiry, &stranger, &answer);

    if (subject->approach != NULL)
        note_walk(&inquiry, subject->approach);
    note_walk(&inquiry, answer.walk);
    for (size_t i = 0; answer.side_files != NULL && i < SQLITE_SIDE_FILES; i++)
        note_object(&inquiry, &answer.side_files[i]);
    for (size_t i = 0; answer.interpreters != NULL && i < MAX_INTERPRETERS; i++)
        note_walk(&inquiry, &answer.interpreters[i]);
    try_named_users(&inquiry);
    free(inquiry.uids.items);
    free(inquiry.gids.items);

    keep_worse(&answer, inquiry.worst);
    *result = answer;
    result->intruders = findings.intruders;
    result->openings = findings.openings;
    result->opening_count = findings.opening_count;
    if (result->code == CODE_ALLOWED)
        verdict_release(&result->verdict);
}

char *opening_who(const struct accounts *accounts, const struct opening *opening)
{
    if (opening->rule == RULE_MODE_OTHER)
        return copy_string("others");
    if (opening->rule == RULE_MODE_OWNER || opening->rule == RULE_ACL_USER)
        return user_label_in(accounts, opening->id);
    AUTO_FREE char *group = group_label_in(accounts, opening->id);
    return text_format(":%s", group);
}
