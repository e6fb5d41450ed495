#include "write/permission.h"

#include "access/explain.h"
#include "base/signals.h"

#include <fcntl.h>
#include <sys/syscall.h>

/* The settings cost three files to read, and matter only in a sticky directory. */
static struct protections protections_for(const struct walk *walk)
{
    return walk_directory(walk)->node.mode & S_ISVTX ? protections_for_writing()
                                                     : (struct protections){0};
}

static void judge(const struct target *target, const struct walk *walk, enum operation operation,
                  struct verdict *verdict)
{
    const struct user *caller = target->context->caller;
    may_reach(caller, walk, 0, &(struct protections){0}, verdict);
    if (walk->end == WALK_FAILED || operation == OPERATION_REACH)
        return;

    const struct object *directory = walk_directory(walk);
    if (walk->end != WALK_FOUND) {
        may_create(caller, directory, verdict);
    } else if (operation == OPERATION_ENTRY) {
        may_delete(caller, directory, &walk->target, verdict);
    } else if (operation == OPERATION_READ) {
        may_access(caller, &walk->target, R_OK, verdict);
    } else {
        const struct protections protections = protections_for(walk);
        may_write(caller, &walk->target, target->request->append, verdict);
        may_open_creating(caller, directory, &walk->target, &protections, verdict);
    }
}

static bool fail_blocked(struct target *target, const struct blocker *blocker, int errnum)
{
    AUTO_FREE char *why = explain_blocker(blocker);
    return fail(&target->error, ERROR_PERMISSION_DENIED, errnum, "%s", why);
}

/* Finds what the rules have against it, from a walk of its own: a write's has read no ACLs. */
static bool fail_by_rules(struct target *target, const char *path, enum operation operation,
                          int errnum)
{
    const struct walk_options options = {
        .keep_last_link = operation == OPERATION_ENTRY && request_keeps_last_link(target->request),
        .read_acls = true,
        .root = target->context->root,
    };
    AUTO(walk_release) struct walk walk = walk_path(path, options);
    AUTO(verdict_release) struct verdict verdict = {0};
    judge(target, &walk, operation, &verdict);
    return verdict.blocker_count == 0 || fail_blocked(target, &verdict.blockers[0], errnum);
}

bool fail_denied(struct target *target, const char *path, enum operation operation)
{
    static const char *const verbs[] = {
        [OPERATION_REACH] = "reach",
        [OPERATION_READ] = "read",
        [OPERATION_WRITE] = "write",
        [OPERATION_ENTRY] = "create",
    };
    const int errnum = errno;
    if (!fail_by_rules(target, path, operation, errnum))
        return false;
    errno = errnum;
    return fail_errno(&target->error, ERROR_PERMISSION_DENIED, "cannot %s it",
                      operation == OPERATION_ENTRY && request_removes(target->request)
                          ? "remove"
                          : verbs[operation]);
}

/* Fails with the errno of a real attempt. Where the kernel will not say, the rules do. */
static int ask_kernel(const struct target *target, int fd, const struct object *object,
                      unsigned wanted)
{
    /* Not through glibc, whose stand-in for this call knows nothing of ACLs or capabilities. */
    if (RETRY(syscall(SYS_faccessat2, fd, "", wanted, AT_EMPTY_PATH | AT_EACCESS)) == 0)
        return 0;
    if (errno != ENOSYS && errno != EPERM)
        return -1;

    AUTO(acl_release) struct acl acl = acl_read(fd, ACL_ACCESS_ATTRIBUTE);
    struct object with_acl = *object;
    with_acl.acl = acl;
    AUTO(verdict_release) struct verdict verdict = {0};
    may_access(target->context->caller, &with_acl, wanted, &verdict);
    errno = EACCES;
    return verdict.blocker_count > 0 ? -1 : 0;
}

static bool may_write_target(struct target *target)
{
    const int fd = location_handle(&target->at);
    return fd >= 0 && ask_kernel(target, fd, &target->at.walk.target, W_OK) == 0;
}

bool permission_to_add_name(const struct target *target, const struct walk *walk)
{
    return ask_kernel(target, walk->directory_fd, walk_directory(walk), W_OK | X_OK) == 0;
}

bool permission_check(struct target *target)
{
    const struct walk *walk = &target->at.walk;
    const enum operation operation =
        target->kind == TARGET_FILE && target->request->change == CHANGE_CONTENT ? OPERATION_WRITE
                                                                                 : OPERATION_ENTRY;

    /* The rules find what is not about the mode: flags, mounts and sticky directories. */
    AUTO(verdict_release) struct verdict verdict = {0};
    judge(target, walk, operation, &verdict);
    for (size_t i = 0; i < verdict.blocker_count; i++) {
        const struct blocker *blocker = &verdict.blockers[i];
        if (blocker->errnum != EACCES || blocker->rule == RULE_PROTECTED_REGULAR)
            return fail_blocked(target, blocker, blocker->errnum);
    }

    if (operation == OPERATION_ENTRY ? permission_to_add_name(target, &target->at.walk)
                                     : target->request->force || may_write_target(target))
        return true;
    if (!errno_is_refusal(errno))
        return fail_errno(&target->error, ERROR_IO, "cannot check the permissions");
    (void)fail_denied(target, target->path, operation);
    if (operation == OPERATION_WRITE && walk->target.node.uid == target->context->caller->uid)
        error_hint(&target->error, "--force replaces it all the same");
    return false;
}

bool permission_check_stream(struct target *target)
{
    const struct walk *walk = &target->at.walk;
    if (target->descriptor >= 0)
        return true;
    const struct protections protections = protections_for(walk);
    AUTO(verdict_release) struct verdict verdict = {0};
    may_open_creating(target->context->caller, walk_directory(walk), &walk->target, &protections,
                      &verdict);
    return verdict.blocker_count == 0 || fail_blocked(target, &verdict.blockers[0], EACCES);
}

bool permission_check_links(struct target *target, const struct walk *walk)
{
    if (!walk->followed_link)
        return true;
    const struct protections protections = protections_for_writing();
    AUTO(verdict_release) struct verdict verdict = {0};
    may_reach(target->context->caller, walk, 0, &protections, &verdict);
    for (size_t i = 0; i < verdict.blocker_count; i++)
        if (verdict.blockers[i].rule == RULE_PROTECTED_SYMLINK)
            return fail_blocked(target, &verdict.blockers[i], EACCES);
    return true;
}

bool permission_check_in_place(struct target *target)
{
    return !target->request->force || may_write_target(target) ||
           fail_denied(target, target->path, OPERATION_WRITE);
}

bool permission_check_readable(struct target *target, const char *purpose)
{
    if (target->kind == TARGET_OBSTACLE)
        return fail(&target->error, ERROR_NOT_REGULAR, 0, "a %s has no content for %s",
                    node_type_text(target_node(target)->mode), purpose);
    if (target->kind == TARGET_MISSING || target->at.readable)
        return true;
    errno = EACCES;
    (void)fail_denied(target, target->path, OPERATION_READ);
    error_hint(&target->error, "%s needs the old content", purpose);
    return false;
}
