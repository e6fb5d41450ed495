#include "check/rule/rules.h"

#include "base/text.h"

#include <errno.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A new directory takes its owner's rights from the default ACL, if its parent has one. */
static void may_use_new_directory(const struct user *user, const struct walk *walk,
                                  struct verdict *verdict)
{
    AUTO(acl_release) struct acl acl = acl_read(walk->directory_fd, ACL_DEFAULT_ATTRIBUTE);
    const unsigned wanted = W_OK | X_OK;
    const unsigned lacks = acl.count > 0 ? wanted & ~(acl_mode(&acl) >> 6) : 0;
    if (user_has_capability(user, CAP_DAC_OVERRIDE))
        return;
    if (acl.unreadable)
        verdict_doubt(verdict, DOUBT_ACL, walk_directory(walk));
    else if (lacks != 0)
        verdict_block(verdict, (struct blocker){walk_directory(walk), RULE_DEFAULT_ACL, wanted,
                                                lacks, EACCES, false});
}

/* The errno for a name that cannot be made, among those from the first missing one on; or 0. */
static int check_missing_names(const struct walk *walk, struct check_result *result)
{
    const char *rest = walk->target.path + strlen(walk_directory(walk)->path);
    for (size_t length; *rest != '\0'; rest += length + (rest[length] == '/')) {
        length = strcspn(rest, "/");
        if (length > NAME_MAX)
            return ENAMETOOLONG;
        if (length == 2 && text_starts_with(rest, "..")) {
            result->cause = copy_string("a path with .. after a missing name is not judged");
            return EINVAL;
        }
    }
    return 0;
}

int may_make_directory(const struct subject *subject, struct check_result *result)
{
    const struct walk *walk = result->walk;
    struct verdict *verdict = &result->verdict;
    if (walk->end == WALK_FOUND) {
        if (S_ISDIR(walk->target.node.mode))
            may_use_directory(subject->user, &walk->target, NEED_WRITE, verdict);
        else
            verdict_refuse(verdict, &walk->target, RULE_WRONG_TYPE, W_OK, EEXIST);
        return 0;
    }
    if (walk->end == WALK_FAILED || subject->is_unmatched_glob ||
        object_was_removed(walk_directory(walk)))
        return walk->errnum;
    if (walk->dangles) {
        result->cause = copy_string("a link on the way leads to nothing, and mkdir makes no "
                                    "directory through such a link");
        return EEXIST;
    }
    may_create(subject->user, walk_directory(walk), verdict);
    /* The user would own the directory, and could chmod it, so this counts towards no denial. */
    if (result->question->kind == ASK_NEED)
        may_use_new_directory(subject->user, walk, verdict);
    return check_missing_names(walk, result);
}
