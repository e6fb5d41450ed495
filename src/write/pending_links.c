#include "write/pending_links.h"

#include "base/fd.h"
#include "base/signals.h"
#include "recover/evidence.h"
#include "write/lock.h"
#include "write/lock_wait.h"
#include "write/recover_paths.h"
#include "write/warnings.h"

#include <errno.h>
#include <fcntl.h>

enum {
    POLL_MILLISECONDS = 20
};

static struct walk walk_to_link(const struct target *target, const char *path)
{
    return walk_path(path,
                     (struct walk_options){.keep_last_link = true, .root = target->context->root});
}

/* One who may not change the link's directory can open neither its lock nor its marker. */
static bool is_held_out_of_reach(const struct walk *link)
{
    const struct temp_name name = temp_name(link->name, ROLE_LOCK);
    struct node node;
    if (node_at(link->directory_fd, name.text, &node) < 0 || !S_ISREG(node.mode))
        return false;
    AUTO_CLOSE int fd = fd_open(link->directory_fd, name.text, O_RDWR | O_NOFOLLOW | O_NONBLOCK, 0);
    return fd < 0 && errno == EACCES && lock_holder(&node) != 0;
}

/* The path of the first such link on the way to the target, or NULL. */
static const char *find_pending(const struct target *target)
{
    const struct walk *way = &target->at.walk;
    for (size_t i = 0; i < way->step_count; i++) {
        const struct step *step = &way->steps[i];
        if (!step->last_component || step->object.mount.kind == MOUNT_PROC)
            continue;
        AUTO(walk_release) struct walk link = walk_to_link(target, step->object.path);
        const enum recovery_need need = recovery_need_of(target->context->caller, &link);
        if (need != RECOVERY_NOT_NEEDED &&
            !(target->request->no_lock &&
              (need == RECOVERY_RUN_IS_LIVE || is_held_out_of_reach(&link))))
            return step->object.path;
    }
    return NULL;
}

static bool await_or_recover(const struct set *set, struct target *target, const char *path)
{
    AUTO(walk_release) struct walk link = walk_to_link(target, path);
    while (is_held_out_of_reach(&link)) {
        if (!check_not_stopped(&target->error))
            return false;
        if (!lock_deadline_lasts(&target->context->lock_deadline))
            return fail(&target->error, ERROR_LOCK_TIMEOUT, 0,
                        "another user's run is still switching the link %s", path);
        nap_milliseconds(POLL_MILLISECONDS);
    }
    return recover_name_first(set, target, path, &target->error);
}

bool pending_links_check(struct set *set)
{
    for (size_t i = 0; i < set->count; i++) {
        struct update *update = set->updates[i];
        const char *link = update_is_active(update) ? find_pending(&update->target) : NULL;
        if (link == NULL)
            continue;
        for (size_t j = 0; j < set->count; j++)
            lock_release(&set->updates[j]->target);
        error_clear(&update->target.error); /* which was about what the link leads to */
        return (await_or_recover(set, &update->target, link) || set_survives(set, update)) &&
               target_moved(&update->target, "another run has been switching its link");
    }
    return true;
}
