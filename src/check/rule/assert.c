#include "check/rule/rules.h"

#include <errno.h>

mode_t asserted_mode(const struct question *question, const struct node *node)
{
    return S_ISDIR(node->mode) ? question->directory_mode : question->file_mode;
}

bool mode_wants_sticky(mode_t mode)
{
    return S_ISDIR(mode) && (mode & S_IWOTH) && !(mode & S_ISVTX);
}

/* Whether the assertion holds by an id that may only stand in for an unmapped one. */
static bool relies_on_overflow_id(const struct subject *subject, const struct question *question,
                                  const struct object *object)
{
    const uid_t uid =
        id_may_be_unmapped(&subject->caller->uids, object->node.uid) ? NO_UID : object->node.uid;
    const gid_t gid =
        id_may_be_unmapped(&subject->caller->gids, object->node.gid) ? NO_GID : object->node.gid;
    if (question->kind == ASK_KNOWN_OWNER)
        return uid == NO_UID || gid == NO_GID;
    return question->kind == ASK_OWNER && !owners_match(&question->owners, uid, gid);
}

static bool holds(const struct subject *subject, const struct question *question,
                  const struct node *node)
{
    const mode_t mode = node->mode & ALLPERMS;
    switch (question->kind) {
    case ASK_TYPE:
        return file_type_of(node->mode) == question->type;
    case ASK_OWNER:
        return owners_match(&question->owners, node->uid, node->gid);
    case ASK_KNOWN_OWNER:
        return user_cache_has_uid(subject->request->user_cache, node->uid) &&
               user_cache_has_gid(subject->request->user_cache, node->gid);
    case ASK_STICKY:
        return !mode_wants_sticky(node->mode);
    case ASK_ABSENT:
        return false;
    case ASK_MAX_MODE:
        return (mode & ~asserted_mode(question, node)) == 0;
    case ASK_MIN_MODE:
        return (asserted_mode(question, node) & ~mode) == 0;
    default:
        return mode == asserted_mode(question, node);
    }
}

void evaluate_unreadable(const struct subject *subject, int errnum, struct check_result *result)
{
    const struct walk *walk = result->walk;
    result->errnum = result->stopped_by = errnum;
    result->code = code_for_failure(errnum);
    if (errnum != EACCES)
        return;
    may_reach(subject->caller, walk, 0, subject->protections, &result->verdict);
    if (walk->end == WALK_FOUND) {
        may_access(subject->caller, &walk->target, R_OK, &result->verdict);
        may_access(subject->caller, &walk->target, X_OK, &result->verdict);
    }
}

/* The kernel grants capabilities only from a regular file. */
static void evaluate_capabilities(const struct walk *walk, struct check_result *result)
{
    if (!S_ISREG(walk->target.node.mode) || walk->target.loses_capabilities)
        return;
    /* EOVERFLOW means that it has some, for the root of a user namespace that ours does not map. */
    if (attribute_read(walk->fd, "security.capability", NULL, 0) >= 0 || errno == EOVERFLOW) {
        result->code = CODE_MISMATCH;
    } else if (errno != ENODATA && errno != EOPNOTSUPP) {
        verdict_doubt(&result->verdict, DOUBT_CAPABILITIES, &walk->target);
        result->code = CODE_UNCERTAIN;
    }
}

void evaluate_assertion(const struct subject *subject, struct check_result *result)
{
    const struct question *question = result->question;
    const bool about_link = question->kind == ASK_ABSENT ||
                            (question->kind == ASK_TYPE && question->type == TYPE_SYMLINK);
    const struct walk *walk = result->walk = about_link ? subject->entry : subject->walk;
    if (question->kind == ASK_ABSENT && (walk->errnum == ENOENT || walk->errnum == ENOTDIR))
        return;
    if (walk->end != WALK_FOUND) {
        evaluate_unreadable(subject, walk->errnum, result);
    } else if (question->kind == ASK_NO_CAPABILITIES) {
        evaluate_capabilities(walk, result);
    } else if (!holds(subject, question, &walk->target.node)) {
        result->code = CODE_MISMATCH;
    } else if (relies_on_overflow_id(subject, question, &walk->target)) {
        verdict_doubt(&result->verdict, DOUBT_UNMAPPED, &walk->target);
        result->code = CODE_UNCERTAIN;
    }
}
