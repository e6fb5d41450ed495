#include "check/rule/rules.h"

#include <errno.h>

struct owners secure_trusted(const struct check_request *request)
{
    struct owners trusted = {0};
    /* Root comes first, since a repair gives an untrusted object to the first of these. */
    owners_add(&trusted, (struct owner){0, NO_GID});
    for (size_t i = 0; i < request->question_count; i++) {
        const struct owners *asserted = &request->questions[i].owners;
        for (size_t j = 0; j < asserted->count; j++)
            if (asserted->items[j].uid != NO_UID)
                owners_add(&trusted, (struct owner){asserted->items[j].uid, NO_GID});
    }
    owners_add(&trusted, (struct owner){request->user.uid, NO_GID});
    return trusted;
}

static bool is_trusted(const struct check_request *request, uid_t uid)
{
    if (uid == 0)
        return true;
    AUTO(owners_release) struct owners trusted = secure_trusted(request);
    return owners_match(&trusted, uid, NO_GID);
}

static void add_weak_point(struct verdict *verdict, const struct object *object, enum rule rule)
{
    verdict_refuse(verdict, object, rule, 0, 0);
}

/* An owner can chmod, whatever the mode is now. */
static void examine_owner(const struct check_request *request, const struct object *object,
                          struct verdict *verdict)
{
    if (object->mount.kind != MOUNT_LOCAL)
        verdict_doubt(verdict, DOUBT_FILE_SYSTEM, object);
    if (id_may_be_unmapped(&request->user.uids, object->node.uid))
        verdict_doubt(verdict, DOUBT_UNMAPPED, object);
    else if (!is_trusted(request, object->node.uid))
        add_weak_point(verdict, object, RULE_MODE_OWNER);
}

static void examine_writers(const struct check_request *request, const struct object *object,
                            struct verdict *verdict)
{
    if (object->node.mode & S_IWOTH)
        add_weak_point(verdict, object, RULE_MODE_OTHER);
    /* With an ACL, this bit is the mask's. */
    if (!(object->node.mode & S_IWGRP))
        return;
    if (object->acl.unreadable)
        verdict_doubt(verdict, DOUBT_ACL, object);
    else if (object->acl.count == 0)
        add_weak_point(verdict, object, RULE_MODE_GROUP);

    for (size_t i = 0; i < object->acl.count; i++) {
        const struct acl_entry *entry = &object->acl.entries[i];
        if (!(entry->rights & W_OK))
            continue;
        if (entry->tag == ACL_USER && !is_trusted(request, entry->id))
            add_weak_point(verdict, object, RULE_ACL_USER);
        else if (entry->tag == ACL_GROUP || entry->tag == ACL_GROUP_OBJ)
            add_weak_point(verdict, object, RULE_ACL_GROUP);
    }
}

/*
 * In a sticky directory only an entry's owner can swap it. The owners of directories and of the
 * target are examined anyway; that of a link matters nowhere else.
 */
static void examine_steps(const struct check_request *request, const struct walk *walk,
                          struct verdict *verdict)
{
    for (size_t i = 0; i < walk->step_count; i++) {
        const struct step *step = &walk->steps[i];
        const mode_t mode = step->object.node.mode;
        if (step->kind == STEP_SEARCH) {
            examine_owner(request, &step->object, verdict);
            if (!(mode & S_ISVTX))
                examine_writers(request, &step->object, verdict);
        } else if (step[-1].object.node.mode & S_ISVTX) {
            AUTO(verdict_release) struct verdict writers = {0};
            examine_writers(request, &step[-1].object, &writers);
            if (!verdict_allows(&writers))
                examine_owner(request, &step->object, verdict);
        }
    }
}

void evaluate_secure(const struct subject *subject, struct check_result *result)
{
    const struct check_request *request = subject->request;
    const struct walk *walk = result->walk = subject->walk;
    struct verdict *verdict = &result->verdict;
    if (walk->end != WALK_FOUND && walk->errnum != EACCES) {
        result->errnum = walk->errnum;
        result->code = code_for_failure(walk->errnum);
        return;
    }

    if (subject->cwd_walk != NULL) {
        examine_steps(request, subject->cwd_walk, verdict);
        if (subject->cwd_walk->end != WALK_FOUND)
            result_note_hidden(result, subject->cwd_walk);
    }
    examine_steps(request, walk, verdict);
    if (walk->end == WALK_FOUND) {
        examine_owner(request, &walk->target, verdict);
        examine_writers(request, &walk->target, verdict);
    } else {
        result_note_hidden(result, walk);
    }
    result->code = verdict->blocker_count > 0     ? CODE_INSECURE
                   : verdict->doubt != DOUBT_NONE ? CODE_UNCERTAIN
                                                  : CODE_OK;
}
