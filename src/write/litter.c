#include "write/litter.h"

#include "base/signals.h"
#include "base/text.h"
#include "write/permission.h"

#include <string.h>

struct temp_name validation_name(const char *target_name)
{
    enum {
        LONGEST_EXTENSION = 200
    };
    const char *dot = strrchr(target_name, '.');
    AUTO_FREE char *role =
        text_format("check%s", dot != NULL && strlen(dot) <= LONGEST_EXTENSION ? dot : "");
    return temp_name(target_name, role);
}

void litter_remove(const struct job *job, const struct target *target, int directory,
                   struct temp_name name)
{
    const struct walk *walk = &target->walk;
    struct node node;
    if (node_at(directory, name.text, &node) < 0)
        return;
    /* Anybody else's file is no litter of a write to this target, whatever it is called. */
    if (node.uid == job->caller.uid || node.uid == job->request->owner.uid ||
        node.uid == walk_directory(walk)->node.uid ||
        (target->kind == TARGET_FILE &&
         (node.uid == walk->target.node.uid || permission_is_fellow_writer(walk, &node))))
        tempfile_sweep(directory, name, node.uid);
}

void litter_sweep(const struct job *job, const struct target *target)
{
    static const char *const roles[] = {ROLE_NEW, ROLE_OLD, ROLE_BACKUP, ROLE_UNDO, ROLE_LOCK};
    const struct walk *walk = &target->walk;
    if (job->request->dry_run || walk->nameless)
        return;
    for (size_t i = 0; i < COUNT_OF(roles); i++)
        litter_remove(job, target, walk->directory_fd, temp_name(walk->name, roles[i]));
    litter_remove(job, target, walk->directory_fd, validation_name(walk->name));
}

/*
 * A second name of the target shares its lock, and would make it look hard-linked. A replaced link
 * or special file has no lock at all.
 */
void litter_sweep_locked(const struct job *job, struct target *target)
{
    struct walk *walk = &target->walk;
    const struct temp_name name = temp_name(walk->name, ROLE_OLD);
    struct node node;
    if (job->request->dry_run || job->request->no_lock || walk->end != WALK_FOUND ||
        node_at(walk->directory_fd, name.text, &node) < 0)
        return;
    const bool is_target = node_same(&node, &walk->target.node);
    if ((is_target || (!S_ISREG(node.mode) && node.uid == job->caller.uid)) &&
        RETRY(unlinkat(walk->directory_fd, name.text, 0)) == 0 && node_of(walk->fd, &node) == 0)
        walk->target.node = node;
}
