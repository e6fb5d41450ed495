#include "write/litter.h"

#include "base/signals.h"
#include "fs/tempdir.h"
#include "journal/backup_swap.h"
#include "journal/trust.h"

#include <fcntl.h>

/* Anybody else's file is no litter of a write to this target, whatever it is called. */
static bool find(struct target *target, const struct directory *directory, const char *name,
                 bool vouched_for, struct node *node)
{
    const struct user *caller = target->context->caller;
    return directory_look(directory, name, node) == 0 &&
           (vouched_for || node->uid == caller->uid || node->uid == target->request->owner.uid ||
            node->uid == target->at.directory->node.uid ||
            (may_impose_identity(&directory->can) && !(directory->node.mode & S_ISVTX)) ||
            (target->kind == TARGET_FILE && (node->uid == target_node(target)->uid ||
                                             is_fellow_writer(caller, &target->at, node))));
}

void litter_remove(struct target *target, struct directory *directory, const char *name)
{
    struct node node;
    if (find(target, directory, name, false, &node))
        tempfile_sweep(directory, name, node.uid);
}

void litter_sweep(struct target *target, bool vouched_for)
{
    struct location *at = &target->at;
    if (target->context->read_only || at->walk.nameless ||
        (at->directory->listed && at->directory->hidden_count == 0))
        return;
    struct directory *directory = at->directory;
    const struct temp_name stem = temp_name(at->walk.name, NULL);
    struct node node;

    const char *const roles[] = {ROLE_INPUT, ROLE_NEW, ROLE_BACKUP, ROLE_JOURNAL, ROLE_CHECK};
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        const struct temp_name name = temp_name(stem.text, roles[i]);
        if (!find(target, directory, name.text, vouched_for, &node))
            continue;
        if (S_ISDIR(node.mode) && !target->request->no_lock)
            tempdir_sweep(directory, name.text, node.uid);
        else
            tempfile_sweep(directory, name.text, node.uid);
    }

    const struct side_lock *const held[] = {&target->lock.name, &target->lock.queue};
    const char *const locks[] = {ROLE_LOCK, ROLE_QUEUE};
    for (size_t i = 0; i < COUNT_OF(locks); i++) {
        const struct temp_name name = temp_name(stem.text, locks[i]);
        if (held[i]->fd < 0 && find(target, directory, name.text, vouched_for, &node) &&
            S_ISREG(node.mode))
            side_lock_sweep(directory, name);
    }

    /* This may be a second name of the target, which shares its lock and has raised its count. */
    const struct temp_name old = temp_name(stem.text, ROLE_OLD);
    if (find(target, directory, old.text, vouched_for, &node) && !S_ISDIR(node.mode) &&
        RETRY(unlinkat(directory->fd, old.text, 0)) == 0 && target->kind == TARGET_FILE)
        (void)!location_refresh(at); /* or else the write goes in place */
}
