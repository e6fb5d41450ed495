#include "check/assertions.h"

#include <errno.h>

mode_t asserted_mode(const struct question *question, const struct node *node)
{
    return S_ISDIR(node->mode) ? question->directory_mode : question->file_mode;
}

static bool holds(const struct question *question, const struct node *node)
{
    const mode_t mode = node->mode & ALLPERMS;
    switch (question->kind) {
    case ASK_TYPE:
        return file_type_of(node->mode) == question->type;
    case ASK_OWNER:
        return (question->owner.uid == NO_UID || question->owner.uid == node->uid) &&
               (question->owner.gid == NO_GID || question->owner.gid == node->gid);
    case ASK_MAX_MODE:
        return (mode & ~asserted_mode(question, node)) == 0;
    case ASK_MIN_MODE:
        return (asserted_mode(question, node) & ~mode) == 0;
    default:
        return mode == asserted_mode(question, node);
    }
}

void judge_unseen(const struct subject *subject, int errnum, struct check_result *result)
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

void judge_assertion(const struct subject *subject, struct check_result *result)
{
    const struct question *question = result->question;
    const bool about_link = question->kind == ASK_TYPE && question->type == TYPE_SYMLINK;
    const struct walk *walk = result->walk = about_link ? subject->entry : subject->walk;
    if (walk->end != WALK_FOUND) {
        judge_unseen(subject, walk->errnum, result);
    } else if (!holds(question, &walk->target.node)) {
        result->code = CODE_MISMATCH;
    } else if (question->kind == ASK_OWNER &&
               (id_may_be_unmapped(&subject->caller->uids, question->owner.uid) ||
                id_may_be_unmapped(&subject->caller->gids, question->owner.gid))) {
        verdict_doubt(&result->verdict, DOUBT_UNMAPPED, &walk->target);
        result->code = CODE_UNCERTAIN;
    }
}
