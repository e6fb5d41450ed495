#include "check/stale_groups.h"

#include "base/text.h"
#include "check/needs.h"

static void join(struct user *user, gid_t gid)
{
    user->groups = resize(user->groups, user->group_count + 1, sizeof gid);
    user->groups[user->group_count++] = gid;
}

/* What lies behind a directory that the caller cannot enter yet gets the benefit of the doubt. */
static bool would_do(struct subject subject, const struct user *user,
                     const struct question *question)
{
    subject.user = user;
    subject.steps_cleared = 0;
    AUTO(check_result_release) struct check_result result = {.question = question};
    judge_need(&subject, &result);
    return result.verdict.blocker_count == 0 &&
           (result.code == CODE_OK || result.code == CODE_UNCERTAIN);
}

char *stale_groups_that_would_do(const struct subject *subject, const struct check_result *result)
{
    struct site *site = subject->request->site;
    if (result->question->kind != ASK_NEED || result->verdict.blocker_count == 0 ||
        (site->view.pid == 0 && !subject_is_about_caller(subject)))
        return NULL;

    const struct user *after_login = site_user_after_login(site);
    AUTO(user_release) struct user with_all = user_copy(subject->user);
    for (size_t i = 0; i < after_login->group_count; i++) {
        const gid_t gid = after_login->groups[i];
        if (user_in_group(&with_all, gid))
            continue;
        join(&with_all, gid);
        AUTO(user_release) struct user with_one = user_copy(subject->user);
        join(&with_one, gid);
        if (would_do(*subject, &with_one, result->question))
            return group_label(gid);
    }

    const size_t first = subject->user->group_count;
    if (with_all.group_count < first + 2 || !would_do(*subject, &with_all, result->question))
        return NULL;
    char *names = NULL;
    for (size_t i = first; i < with_all.group_count; i++) {
        AUTO_FREE char *name = group_label(with_all.groups[i]);
        text_append(&names, "%s%s", i > first ? " and " : "", name);
    }
    return names;
}
