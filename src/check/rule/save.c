#include "check/rule/rules.h"

#include "access/links.h"
#include "base/fd.h"
#include "base/text.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>

void may_save(const struct subject *subject, struct check_result *result)
{
    const struct user *user = subject->user;
    const struct walk *walk = subject->walk;
    const struct object *file = &walk->target;
    struct verdict *verdict = &result->verdict;

    const struct object *link = links_find_unsafe(user, walk, false, &result->link_refusal);
    if (link != NULL && !question_is_all_but(subject, result->question))
        verdict_refuse(verdict, link, RULE_PROTECTED_SYMLINK, 0, EACCES);

    if (walk->end == WALK_MISSING) {
        may_create(user, walk_directory(walk), verdict);
    } else if (S_ISREG(file->node.mode) || target_is_stream(walk)) {
        may_open_creating(user, walk_directory(walk), file, subject->protections, verdict);
        may_write(user, file, false, verdict);
    } else {
        verdict_refuse(verdict, file, RULE_WRONG_TYPE, W_OK,
                       S_ISDIR(file->node.mode) ? EISDIR : EINVAL);
    }
}

/* The caller may see more of a file than the user would. */
static void narrow_to_user(struct identity *identity, const struct user *user,
                           const struct object *file)
{
    AUTO(verdict_release) struct verdict reading = {0};
    may_access(user, file, R_OK, &reading);

    size_t kept = 0;
    for (size_t i = 0; i < identity->xattr_count; i++) {
        const struct xattr xattr = identity->xattrs[i];
        if (text_starts_with(xattr.name, "user.") && reading.blocker_count > 0)
            identity->unreadable |= ASPECT_XATTR;
        if (text_starts_with(xattr.name, "trusted.") && !user_has_capability(user, CAP_SYS_ADMIN)) {
            free(xattr.name);
            free(xattr.value);
        } else {
            identity->xattrs[kept++] = xattr;
        }
    }
    identity->xattr_count = kept;
}

struct choice save_predict(const struct subject *subject)
{
    const struct user *user = subject->user;
    const struct walk *walk = subject->walk;
    if (walk->end == WALK_MISSING)
        return (struct choice){STRATEGY_ATOMIC, REASON_NONE};
    if (target_is_stream(walk))
        return (struct choice){STRATEGY_STREAM, REASON_NONE};

    AUTO_CLOSE int fd = reopen_file(walk->fd);
    const bool lacks_proc = fd < 0 && errno == ENOENT;
    AUTO(identity_release) struct identity identity = {0};
    if (lacks_proc || identity_capture(fd >= 0 ? fd : walk->fd, &identity) < 0)
        return (struct choice){STRATEGY_AUTO, REASON_NONE};
    narrow_to_user(&identity, user, &walk->target);

    struct obstacles obstacles = obstacles_in_place(user, walk, true);
    obstacles.directory |= !mount_maps(walk_directory(walk), user->uid, user->gid);
    obstacles.hidden_identity = may_hide_acl(&walk->target, &identity);
    obstacles.lost |= predict_lost_aspects(user, &walk_directory(walk)->node, &identity);
    return choose_strategy(STRATEGY_AUTO, false, obstacles);
}
