#include "check/rule/rules.h"

#include "base/text.h"
#include "fs/space.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/stat.h>

/* The reserve is for the host's root, not for that of a user namespace. */
static bool may_take_reserve(const struct user *user)
{
    return (user->uid == 0 || user_has_capability(user, CAP_SYS_RESOURCE)) && !user->uids.partial &&
           user->scope == NULL;
}

static uint64_t inodes_for(enum need need, const struct walk *walk)
{
    /* A save makes a new file or an undo copy, and SQLite makes a journal. */
    uint64_t count = need_may_create(need) || S_ISDIR(walk->target.node.mode);
    if (need != NEED_MKDIR || walk->end == WALK_FOUND)
        return count;
    const char *missing = path_below(walk_directory(walk)->path, walk->target.path);
    for (; missing != NULL && *missing != '\0'; missing++)
        count += missing[0] == '/' && missing[1] != '\0';
    return count;
}

void evaluate_space(const struct subject *subject, struct check_result *result)
{
    const enum need need = result->question->need;
    const struct walk *walk = result->walk;
    const mode_t mode = walk->target.node.mode;
    const bool is_new = need == NEED_CREATE || walk->end != WALK_FOUND;
    const bool writes = need == NEED_WRITE || need == NEED_APPEND || need_may_create(need);
    if (!writes || !(is_new || S_ISREG(mode) || S_ISDIR(mode)))
        return;

    struct free_space space;
    if (free_space_of(is_new ? walk->directory_fd : walk->fd, &space) < 0) {
        result->code = CODE_OS_ERROR;
        result->errnum = errno;
        return;
    }
    const bool has_blocks =
        space.blocks || (space.reserved_blocks && may_take_reserve(subject->user));
    if (has_blocks && space.inodes >= inodes_for(need, walk))
        return;
    result->code = CODE_NO_SPACE;
    result->errnum = ENOSPC;
    result->cause = copy_string(!has_blocks ? space.reserved_blocks
                                                  ? "is full, but for what it reserves for root"
                                                  : "is full"
                                            : "has too few free inodes");
}
