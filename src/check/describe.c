#include "check/report.h"

#include "access/explain.h"
#include "base/text.h"
#include "check/rule/rules.h"

#include <errno.h>
#include <string.h>

static bool is_about_user(const struct check_result *result)
{
    return result->question->kind == ASK_NEED || result->question->kind == ASK_DENY;
}

/* "write in /srv/app". */
static char *action_text(const struct subject *subject, const struct check_result *result)
{
    static const char *const verbs[][2] = {
        [NEED_READ] = {"read", "list"},
        [NEED_WRITE] = {"write", "write in"},
        [NEED_APPEND] = {"append to", "write in"},
        [NEED_EXEC] = {"execute", "enter"},
        [NEED_CREATE] = {"create", "create"},
        [NEED_DELETE] = {"delete", "delete"},
        [NEED_SAVE] = {"save", "save"},
        [NEED_SQLITE] = {"use the database", "use the database"},
        [NEED_CONNECT] = {"connect to", "connect to"},
        [NEED_RUN] = {"run", "run"},
        [NEED_MKDIR] = {"make and use the directory", "use the directory"},
        [NEED_CHMOD] = {"change the mode of", "change the mode of"},
    };
    const mode_t mode = result->walk->target.node.mode;
    const enum need need = result->question->need == NEED_WRITE && S_ISSOCK(mode)
                               ? NEED_CONNECT
                               : result->question->need;
    return text_format("%s %s", is_about_user(result) ? verbs[need][S_ISDIR(mode)] : "examine",
                       subject->path);
}

static char *describe_refusal(const struct check_result *result, const char *who, const char *what)
{
    if (result->verdict.blocker_count == 0)
        return text_format("%s cannot %s: %s", who, what, strerror(result->errnum));
    const struct blocker *first = &result->verdict.blockers[0];
    if (first->rule == RULE_PROTECTED_SYMLINK && result->link_refusal != NULL)
        return text_format("safewrite would not follow %s for %s: %s", first->object->path, who,
                           result->link_refusal);
    if (first->rule == RULE_INTERPRETER)
        return text_format("%s cannot %s: %s", who, what, result->cause);
    AUTO_FREE char *cause = explain_blocker(first);
    return text_format("%s %s%s%s", who, cause, result->cause != NULL ? "; and " : "",
                       result->cause != NULL ? result->cause : "");
}

static void add_group(struct user *user, gid_t gid)
{
    user->groups = resize(user->groups, user->group_count + 1, sizeof gid);
    user->groups[user->group_count++] = gid;
}

/* An uncertain answer counts: the caller may be unable to see past a directory until then. */
static bool would_pass(const struct subject *subject, const struct user *user,
                       const struct question *question)
{
    AUTO(check_result_release)
    struct check_result result = evaluate_access_as(*subject, user, question);
    return result.verdict.blocker_count == 0 &&
           (result.code == CODE_OK || result.code == CODE_UNCERTAIN);
}

/*
 * A session or process lacks the groups that its user was added to after it started. Returns the
 * name of one such group, or of them all, with which a denied need would be met; or NULL.
 */
static char *missing_groups(const struct subject *subject, const struct check_result *result)
{
    struct user_cache *cache = subject->request->user_cache;
    if (result->question->kind != ASK_NEED || result->verdict.blocker_count == 0 ||
        (cache->view.pid == 0 && !subject_is_about_caller(subject)))
        return NULL;

    const struct user *after_login = user_cache_after_login(cache);
    AUTO(user_release) struct user with_all = user_copy(subject->user);
    for (size_t i = 0; i < after_login->group_count; i++) {
        const gid_t gid = after_login->groups[i];
        if (user_in_group(&with_all, gid))
            continue;
        add_group(&with_all, gid);
        AUTO(user_release) struct user with_one = user_copy(subject->user);
        add_group(&with_one, gid);
        if (would_pass(subject, &with_one, result->question))
            return group_label(gid);
    }

    const size_t first = subject->user->group_count;
    if (with_all.group_count < first + 2 || !would_pass(subject, &with_all, result->question))
        return NULL;
    char *names = NULL;
    for (size_t i = first; i < with_all.group_count; i++) {
        AUTO_FREE char *name = group_label(with_all.groups[i]);
        text_append(&names, "%s%s", i > first ? " and " : "", name);
    }
    return names;
}

static char *describe_denial(const struct subject *subject, const struct check_result *result,
                             const char *who, const char *what)
{
    char *text = describe_refusal(result, who, what);

    if (result->question->need == NEED_MKDIR && result->walk->errnum == ENOENT &&
        !subject->is_unmatched_glob)
        text_append(&text, "; root could make %s and give it to that user", subject->path);
    AUTO_FREE char *groups = missing_groups(subject, result);
    if (groups != NULL && subject_is_about_caller(subject))
        text_append(&text, "; this session lacks the user's group %s: log in again", groups);
    else if (groups != NULL)
        text_append(&text, "; the process lacks its user's group %s: restart it", groups);
    return text;
}

static char *describe_allowed_users(const struct subject *subject,
                                    const struct check_result *result, const char *what)
{
    enum {
        MOST_NAMED = 5
    };
    const struct users *allowed_users = &result->allowed_users;
    if (allowed_users->items[0].uid == ANY_ID)
        return text_format("anyone can %s", what);
    char *text = NULL;
    for (size_t i = 0; i < allowed_users->count && i < MOST_NAMED; i++) {
        AUTO_FREE char *name = user_label_in(subject->user->accounts, allowed_users->items[i].uid);
        text_append(&text, "%s%s",
                    i == 0                         ? ""
                    : i + 1 < allowed_users->count ? ", "
                                                   : " and ",
                    user_in_sentence(name));
    }
    if (allowed_users->count > MOST_NAMED)
        text_append(&text, " and %zu more", allowed_users->count - MOST_NAMED);
    text_append(&text, " can %s", what);
    return text;
}

static char *describe_exempt(const char *all_but, const char *what)
{
    char *text = copy_string("nobody but root");
    AUTO_FREE char *list = copy_string(all_but);
    for (char *rest = list[0] != '\0' ? list : NULL; rest != NULL;)
        text_append(&text, " and %s", user_in_sentence(strsep(&rest, ",")));
    text_append(&text, " can %s", what);
    return text;
}

char *describe_grantee(const struct accounts *accounts, const struct grant_source *source)
{
    if (source->rule == RULE_MODE_OTHER)
        return copy_string("others");
    if (source->rule == RULE_MODE_OWNER || source->rule == RULE_ACL_USER)
        return user_label_in(accounts, source->id);
    AUTO_FREE char *group = group_label_in(accounts, source->id);
    return text_format(":%s", group);
}

static char *describe_permission(const struct check_result *result, const char *who,
                                 const char *what)
{
    char *text = text_format("%s can %s", who, what);
    const struct blocker *own = NULL;
    for (size_t i = 0; own == NULL && i < result->verdict.blocker_count; i++)
        if (result->verdict.blockers[i].rule == RULE_MODE_OWNER)
            own = &result->verdict.blockers[i];
    if (own != NULL)
        text_append(&text, " after a chmod of %s, which they own", own->object->path);
    else if (result->choice.strategy == STRATEGY_INPLACE)
        text_append(&text, ", in place: %s", reason_text(result->choice.reason));
    else if (result->choice.strategy == STRATEGY_ATOMIC)
        text_append(&text, ", atomically");
    return text;
}

const char *describe_weakness(enum rule rule)
{
    return rule == RULE_MODE_OWNER   ? "its owner is not trusted"
           : rule == RULE_MODE_GROUP ? "its group can write it"
           : rule == RULE_ACL_USER   ? "its ACL lets another user write it"
           : rule == RULE_ACL_GROUP  ? "its ACL lets a group write it"
                                     : "anyone can write it";
}

static char *describe_insecurity(const struct check_result *result)
{
    const struct blocker *first = &result->verdict.blockers[0];
    AUTO_FREE char *facts = explain_object(first->object);
    return text_format("%s is %s: %s", first->object->path, facts, describe_weakness(first->rule));
}

/* Shows the parts that `asked` names. */
static char *owner_text(const struct accounts *accounts, struct owner asked, uid_t uid, gid_t gid)
{
    char *text = asked.uid != NO_UID ? user_label_in(accounts, uid) : NULL;
    if (asked.gid != NO_GID) {
        AUTO_FREE char *group = group_label_in(accounts, gid);
        text_append(&text, ":%s", group);
    }
    return text;
}

static void compare_owners(const struct accounts *accounts, struct check_result *result)
{
    const struct owners *owners = &result->question->owners;
    struct owner asked = {NO_UID, NO_GID};
    for (size_t i = 0; i < owners->count; i++) {
        const struct owner owner = owners->items[i];
        AUTO_FREE char *text = owner_text(accounts, owner, owner.uid, owner.gid);
        text_append(&result->expected, "%s%s", i > 0 ? "," : "", text);
        asked.uid = owner.uid != NO_UID ? owner.uid : asked.uid;
        asked.gid = owner.gid != NO_GID ? owner.gid : asked.gid;
    }
    const struct node *node = &result->walk->target.node;
    result->actual = owner_text(accounts, asked, node->uid, node->gid);
}

static char *describe_presence(const struct subject *subject, struct check_result *result)
{
    if (result->code == CODE_OK)
        return text_format("%s does not exist", subject->path);
    const mode_t mode = result->walk->target.node.mode;
    result->expected = copy_string("absent");
    result->actual = copy_string(file_type_names[file_type_of(mode)]);
    return text_format("%s exists: it is a %s", subject->path, node_type_text(mode));
}

static char *describe_known_owner(const struct subject *subject, struct check_result *result)
{
    const struct node *node = &result->walk->target.node;
    const bool user = user_cache_has_uid(subject->request->user_cache, node->uid);
    const bool group = user_cache_has_gid(subject->request->user_cache, node->gid);
    result->expected = copy_string("known");
    result->actual = owner_text(subject->user->accounts, (struct owner){0}, node->uid, node->gid);
    return text_format("%s has owner %s%s", subject->path, result->actual,
                       user && group ? ""
                       : user        ? ", and there is no such group"
                       : group       ? ", and there is no such user"
                                     : ", and there is no such user or group");
}

static char *describe_capabilities(const struct subject *subject, struct check_result *result)
{
    if (result->code == CODE_OK)
        return text_format("%s has no capabilities", subject->path);
    result->expected = copy_string("none");
    result->actual = copy_string("capabilities");
    return text_format("%s has capabilities, which getcap lists", subject->path);
}

static char *describe_assertion(const struct subject *subject, struct check_result *result)
{
    const struct question *question = result->question;
    const struct node *node = &result->walk->target.node;
    if (question->kind == ASK_ABSENT)
        return describe_presence(subject, result);
    if (question->kind == ASK_KNOWN_OWNER)
        return describe_known_owner(subject, result);
    if (question->kind == ASK_NO_CAPABILITIES)
        return describe_capabilities(subject, result);
    const char *property = "mode";
    if (question->kind == ASK_TYPE) {
        property = "type";
        result->expected = copy_string(file_type_names[question->type]);
        result->actual = copy_string(file_type_names[file_type_of(node->mode)]);
    } else if (question->kind == ASK_OWNER) {
        property = "owner";
        compare_owners(subject->user->accounts, result);
    } else {
        result->expected =
            text_format("%04o", question->kind == ASK_STICKY ? (node->mode & ALLPERMS) | S_ISVTX
                                                             : asserted_mode(question, node));
        result->actual = text_format("%04o", node->mode & ALLPERMS);
    }

    char *text = text_format("%s has %s %s", subject->path, property, result->actual);
    if (result->code == CODE_OK)
        return text;
    const mode_t bound = asserted_mode(question, node);
    if (question->kind == ASK_MAX_MODE)
        text_append(&text, ", of which %04o is not allowed", node->mode & ALLPERMS & ~bound);
    else if (question->kind == ASK_MIN_MODE)
        text_append(&text, ", which lacks %04o", bound & ~node->mode);
    else if (question->kind == ASK_STICKY)
        text_append(&text, ": anyone can write it, and it is not sticky");
    else
        text_append(&text, ", not %s", result->expected);
    return text;
}

static char *describe_absence(const struct subject *subject, const struct check_result *result,
                              const char *who)
{
    char *text = text_format("%s does not exist", subject->path);
    const struct walk *walk = result->walk;
    if (walk->end == WALK_PARENT_MISSING || (walk->end == WALK_MISSING && walk->followed_link))
        text_append(&text, ": there is no %s in %s", walk->name, walk_directory(walk)->path);
    if (result->creatable)
        text_append(&text, "; %s can create it", who);
    return text;
}

static char *describe_doubt(const struct check_result *result, const char *who, const char *what)
{
    AUTO_FREE char *doubt = explain_doubt(&result->verdict);
    return is_about_user(result)
               ? text_format("cannot tell whether %s can %s: %s", who, what, doubt)
               : text_format("cannot tell: %s", doubt);
}

static char *details(const struct subject *subject, struct check_result *result)
{
    const struct check_request *request = subject->request;
    const enum question_kind kind = result->question->kind;
    AUTO_FREE char *user = request->user_name != NULL
                               ? copy_string(user_in_sentence(request->user_name))
                               : text_format("uid %u", request->user.uid);
    AUTO_FREE char *what = action_text(subject, result);
    const bool is_all_but = question_is_all_but(subject, result->question);
    const char *who = is_all_but                                         ? "somebody else"
                      : is_about_user(result) || request->user_is_caller ? user
                                                                         : "the caller";

    switch (result->code) {
    case CODE_MISSING:
        return describe_absence(subject, result, user);
    case CODE_DENIED:
        return describe_denial(subject, result, who, what);
    case CODE_ALLOWED:
        return is_all_but ? describe_allowed_users(subject, result, what)
                          : describe_permission(result, who, what);
    case CODE_NO_SPACE:
        return text_format("%s may %s, but its file system %s", who, what, result->cause);
    case CODE_OWNERS_LOST:
    case CODE_NOTHING_CHECKED:
        return copy_string(result->cause);
    case CODE_MISMATCH:
        return describe_assertion(subject, result);
    case CODE_INSECURE:
        return describe_insecurity(result);
    case CODE_UNCERTAIN:
        return describe_doubt(result, who, what);
    case CODE_NEEDS_RECOVERY:
        return text_format("a write to %s was interrupted: run safewrite --recover on it",
                           subject->path);
    case CODE_OS_ERROR:
        if (result->errnum == ESRCH && request->user_cache->view.pid != 0)
            return text_format("cannot %s: process %d has ended", what,
                               request->user_cache->view.pid);
        return text_format("cannot %s: %s", what,
                           result->cause != NULL ? result->cause : strerror(result->errnum));
    case CODE_OK:
        break;
    }
    if (result->errnum == ENOENT && result->verdict.blocker_count == 0)
        return text_format("%s does not exist, and is optional", subject->path);
    if (kind == ASK_NEED)
        return describe_permission(result, who, what);
    if (is_all_but)
        return describe_exempt(request->all_but, what);
    if (kind == ASK_DENY)
        return describe_refusal(result, who, what);
    if (kind == ASK_SECURE)
        return text_format("no untrusted user can change %s", subject->path);
    return describe_assertion(subject, result);
}

void describe_result(const struct subject *subject, struct check_result *result)
{
    verdict_merge_repeats(&result->verdict);
    if (result->question->need == NEED_SAVE && result->stopped_by == 0 && !subject->is_rule &&
        result->verdict.blocker_count == 0 && result->allowed_users.count == 0)
        result->choice = save_predict(subject);
    result->details = details(subject, result);
}
