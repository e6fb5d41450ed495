#include "write/update.h"

#include "base/fd.h"
#include "fs/copy.h"
#include "write/examine.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>

#define FROM(state) (1U << UPDATE_##state)

/* A retry leads back to NAMED from anywhere, and to STAGED after a rollback. */
static const struct {
    unsigned from;
    bool is_locked, has_content, has_plan;
} states[] __attribute__((unused)) = {
    [UPDATE_NAMED] = {.from = ~(FROM(COMMITTED) | FROM(DROPPED))},
    [UPDATE_EXAMINED] = {.from = FROM(NAMED)},
    [UPDATE_LOCKED] = {.from = FROM(EXAMINED), .is_locked = true},
    [UPDATE_STAGED] = {.from = FROM(LOCKED) | FROM(PREPARED) | FROM(ROLLED_BACK),
                       .has_content = true},
    [UPDATE_PREPARED] = {.from = FROM(STAGED), .has_content = true, .has_plan = true},
    [UPDATE_APPLYING] = {.from = FROM(PREPARED), .has_content = true, .has_plan = true},
    [UPDATE_APPLIED] = {.from = FROM(APPLYING), .has_plan = true},
    [UPDATE_COMMITTED] = {.from = FROM(APPLIED), .has_plan = true},
    [UPDATE_UNCHANGED] = {.from = FROM(NAMED) | FROM(EXAMINED) | FROM(LOCKED) | FROM(STAGED)},
    [UPDATE_PREDICTED] = {.from = FROM(STAGED), .has_content = true},
    [UPDATE_REPEATED] = {.from = FROM(EXAMINED)},
    [UPDATE_DROPPED] = {.from = ~(FROM(APPLYING) | FROM(APPLIED) | FROM(COMMITTED))},
    [UPDATE_ROLLED_BACK] = {.from = FROM(APPLYING) | FROM(APPLIED), .has_plan = true},
    [UPDATE_STUCK] = {.from = FROM(APPLYING) | FROM(APPLIED) | FROM(ROLLED_BACK), .has_plan = true},
};

void update_enter(struct update *update, enum update_state state)
{
    if (state == update->state)
        return;
    assert(states[state].from & 1U << update->state);
    assert(!states[state].is_locked || update->target.lock.taken);
    assert(!states[state].has_content || update->input.stage.complete);
    assert(!states[state].has_plan || update->plan.op != NULL);
    update->state = state;
}

bool update_is_active(const struct update *update)
{
    return update->state < UPDATE_COMMITTED;
}

struct stage *update_content(struct update *update)
{
    return update->input.edited != NULL ? update->input.edited : &update->input.stage;
}

static off_t kept_size(const struct update *update)
{
    const struct target *target = &update->target;
    return target->request->append && target->kind == TARGET_FILE ? target_node(target)->size : 0;
}

off_t update_final_size(struct update *update)
{
    return kept_size(update) + update_content(update)->size;
}

int update_copy_content(struct update *update, int to, bool write_back, bool unshared)
{
    struct stage *stage = update_content(update);
    struct copy copy = {
        .from = update->target.at.fd,
        .to = to,
        .length = kept_size(update),
        .write_back = write_back,
        .unshared = unshared,
        .stoppable = true,
    };
    if (copy.length > 0 && copy_exactly(copy) < 0)
        return -1;
    copy.from = stage_reader(stage);
    copy.to_offset = copy.length;
    copy.length = stage->size;
    return copy.from < 0 || copy_exactly(copy) < 0
               ? -1
               : stage_check_intact(stage, &update->target.context->syncer);
}

bool update_confirm_kept(struct update *update, const struct directory *directory, const char *name)
{
    struct node node;
    return !update->recorded || name == NULL || node_at(directory->fd, name, &node) == 0 ||
           errno != ENOENT || target_moved(&update->target, "another run has removed our way back");
}

bool update_park(struct update *update)
{
    struct target *target = &update->target;
    if (target->context->several || target->at.can.remote)
        fd_release(&target->at.walk.fd);
    return stage_park(update_content(update)) == 0 ||
           fail_system(&target->error, ERROR_IO, "cannot stage the input");
}

bool update_confirm_plan(struct update *update)
{
    struct target *target = &update->target;
    struct plan *plan = &update->plan;
    /* A client may learn of another link late, and in place it makes no difference. */
    target->links_may_differ |= target->at.can.remote && !choice_renames(plan->choice);
    const bool copies_old = target->request->append && choice_renames(plan->choice);
    if (!target_confirm(target, request_depends_on_old(target->request) || copies_old
                                    ? SAME_CONTENT
                                    : SAME_ATTRIBUTES))
        return false;
    if (target->kind != TARGET_FILE || node_same_time(plan->found_at, target_node(target)->changed))
        return true;

    /* The new file must not bring back, say, an ACL entry that was revoked a moment ago. */
    AUTO(identity_release) struct identity now = {0};
    return target_capture_identity(target, &now) &&
           (identity_equal(&now, &plan->found) ||
            target_moved(target, "its attributes are no longer the same"));
}
