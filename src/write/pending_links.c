#include "write/pending_links.h"

#include "recover/evidence.h"
#include "write/lock.h"
#include "write/recover_paths.h"

/* The path of the first such link on the way to the target, or NULL. */
static const char *find_pending(const struct target *target)
{
    const struct walk *way = &target->at.walk;
    const struct walk_options options = {.keep_last_link = true, .root = target->context->root};
    for (size_t i = 0; i < way->step_count; i++) {
        const struct step *step = &way->steps[i];
        if (!step->last_component || step->object.mount.kind == MOUNT_PROC)
            continue;
        AUTO(walk_release) struct walk link = walk_path(step->object.path, options);
        const enum recovery_need need = recovery_need_of(target->context->caller, &link);
        if (need == RECOVERY_NEEDED || (need == RECOVERY_RUN_IS_LIVE && !target->request->no_lock))
            return step->object.path;
    }
    return NULL;
}

bool pending_links_check(struct set *set)
{
    for (size_t i = 0; i < set->count; i++) {
        struct target *target = &set->updates[i]->target;
        const char *link = update_is_active(set->updates[i]) ? find_pending(target) : NULL;
        if (link == NULL)
            continue;
        for (size_t j = 0; j < set->count; j++)
            lock_release(&set->updates[j]->target);
        return recover_name_first(set, target, link, &target->error) &&
               target_moved(target, "another run has been switching its link");
    }
    return true;
}
