#include "write/plan.h"

#include "write/backup.h"
#include "write/holders.h"
#include "write/op/new_file.h"
#include "write/op/new_link.h"
#include "write/op/op.h"
#include "write/permission.h"
#include "write/warnings.h"

#include <errno.h>
#include <linux/capability.h>

/* What a file of the caller's would start as in the target's directory. */
static struct node predict_new_node(const struct target *target)
{
    const struct user *caller = target->context->caller;
    const struct node *directory = &target->at.directory->node;
    return (struct node){.uid = caller->uid,
                         .gid = directory->mode & S_ISGID ? directory->gid : caller->gid};
}

bool plan_foresee_identity(struct update *update, struct identity *identity)
{
    struct target *target = &update->target;
    if (target->kind == TARGET_FILE) {
        if (!target_capture_identity(target, identity))
            return false;
        identity_apply_request(target, identity);
    } else {
        const struct node predicted = predict_new_node(target);
        *identity = (struct identity){.uid = predicted.uid, .gid = predicted.gid};
        identity_of_creation(update, identity);
    }
    return true;
}

static struct choice choice_so_far(const struct update *update)
{
    const struct write_request *request = update->target.request;
    return choose_strategy(request->strategy, request->append, update->plan.obstacles);
}

static bool capture(struct update *update)
{
    struct target *target = &update->target;
    struct plan *plan = &update->plan;
    plan->found_at = target_node(target)->changed;
    if (!target_open(target, true) || !target_capture_identity(target, &plan->found))
        return false;
    plan->identity = identity_copy(&plan->found);
    return true;
}

/* Sets `worth_trying` if nothing known so far rules a new file out. */
static bool survey(struct update *update, bool *worth_trying)
{
    struct target *target = &update->target;
    struct plan *plan = &update->plan;
    if (!capture(update))
        return false;
    identity_apply_request(target, &plan->identity);
    plan->obstacles = obstacles_in_place(target->context->caller, &target->at.walk, false);
    plan->obstacles.mountpoint |= update->learnt.mountpoint;
    plan->obstacles.directory |= update->learnt.directory;
    plan->obstacles.hidden_identity = may_hide_acl(&target->at.walk.target, &plan->found);
    if (!holders_survey(update))
        return false;
    if (target->at.can.no_modes && plan->identity.mode != plan->found.mode &&
        ((plan->identity.mode ^ plan->found.mode) & ~(mode_t)(S_IWUSR | S_IWGRP | S_IWOTH)))
        return target_check_requested(target, ASPECT_MODE);

    /* An unmapped id is the reason only if the directory is none, which takes a try. */
    const struct choice so_far = choice_so_far(update);
    *worth_trying = choice_renames(so_far) || so_far.reason == REASON_UNMAPPED_ID;
    return !*worth_trying || !target->request->append ||
           permission_check_readable(target, "--append by rename");
}

/* Nothing shows where the other links are, and a write in place would reach them all. */
static bool check_links_beneath(struct update *update)
{
    struct target *target = &update->target;
    const struct write_request *request = target->request;
    if (request->beneath == NULL || !update->plan.obstacles.hardlinks ||
        request->strategy != STRATEGY_AUTO)
        return true;
    error_set(&target->error, ERROR_NOT_BENEATH, 0,
              "refused: it has other hard links, which may not lie beneath %s", request->beneath);
    error_hint(&target->error,
               "--strategy=rename changes only this name, and --strategy=inplace changes them all");
    return false;
}

static bool choose(struct update *update)
{
    struct target *target = &update->target;
    struct plan *plan = &update->plan;
    plan->choice = choice_so_far(update);
    const char *why = reason_text(plan->choice.reason);
    switch (plan->choice.strategy) {
    case STRATEGY_AUTO:
        error_set(&target->error, ERROR_ATOMIC_IMPOSSIBLE, 0, "cannot replace it atomically: %s",
                  why);
        error_hint(&target->error, "--strategy=auto writes it in place");
        return false;
    case STRATEGY_INPLACE:
        note(target, "writing in place (%s): %s", reason_name(plan->choice.reason), why);
        if (!check_links_beneath(update) || !holders_check_in_place(update))
            return false;
        if (permission_check_in_place(target))
            return true;
        error_hint(&target->error, "--force does not help a write in place, and %s", why);
        return false;
    default:
        note(target, "replacing it by an atomic rename");
        return target_check_requested(target, plan->obstacles.lost);
    }
}

static bool choose_without_old_file(struct update *update)
{
    struct target *target = &update->target;
    if (target->kind == TARGET_STREAM) {
        note(target, "it cannot be replaced, so the input is written straight to it");
        update->plan.choice = (struct choice){STRATEGY_STREAM, REASON_NONE};
        return true;
    }
    note(target, "%s it atomically", request_removes(target->request) ? "removing" : "creating");
    update->plan.choice = (struct choice){STRATEGY_ATOMIC, REASON_NONE};
    return !target->at.directory->node.append_only || !update->recorded ||
           fail(&target->error, ERROR_PERMISSION_DENIED, EPERM,
                "%s could not remove it again: its directory is append-only",
                update->verified ? "--verify" : "a rollback");
}

static const struct op *op_for(const struct update *update)
{
    static const struct op *const by_change[] = {
        [CHANGE_REMOVE] = &op_remove,
        [CHANGE_MAKE_DIRECTORY] = &op_make_directory,
        [CHANGE_REMOVE_DIRECTORY] = &op_remove_directory,
    };
    const struct target *target = &update->target;
    if (by_change[target->request->change] != NULL)
        return by_change[target->request->change];
    switch (update->plan.choice.strategy) {
    case STRATEGY_STREAM:
        return &op_stream;
    case STRATEGY_INPLACE:
        return &op_in_place;
    default:
        return target->kind == TARGET_MISSING ? &op_create : &op_replace;
    }
}

static enum action action_for(const struct target *target)
{
    return request_removes(target->request)         ? ACTION_REMOVED
           : target->request->change == CHANGE_LINK ? ACTION_LINKED
           : target->kind == TARGET_MISSING         ? ACTION_CREATED
           : target->request->append                ? ACTION_APPENDED
                                                    : ACTION_REPLACED;
}

/* A change without content has no strategy to choose, and passes on nothing of an old file. */
static bool plan_name(struct update *update, bool (*back_up)(struct update *))
{
    if ((update->target.kind == TARGET_FILE && !capture(update)) ||
        !choose_without_old_file(update) || !back_up(update))
        return false;
    update->report.action = action_for(&update->target);
    identity_release(&update->plan.identity);
    update->plan.identity = (struct identity){0};
    return true;
}

static bool prepare_name(struct update *update)
{
    AUTO(new_file_free) struct new_file *link = NULL;
    if (!plan_name(update, backup_prepare) ||
        (update->target.request->change == CHANGE_LINK && !new_link_create(update, &link)))
        return false;
    update->plan.op = op_for(update);
    update->plan.work = TAKE(link);
    return update->plan.op->prepare(update);
}

bool plan_prepare(struct update *update)
{
    struct target *target = &update->target;
    struct plan *plan = &update->plan;
    if (target->request->change != CHANGE_CONTENT)
        return prepare_name(update);

    AUTO(new_file_free) struct new_file *file = NULL;
    bool worth_trying = false;
    if (target->kind == TARGET_FILE) {
        if (!survey(update, &worth_trying) ||
            (worth_trying && !new_file_try_replacement(update, &file)) || !choose(update))
            return false;
    } else if (!choose_without_old_file(update) ||
               (target->kind != TARGET_STREAM && !new_file_create(update, &file))) {
        return false;
    }
    update->report.action = action_for(target);
    plan->op = op_for(update);
    if (choice_renames(plan->choice))
        plan->work = TAKE(file);
    return backup_prepare(update) && plan->op->prepare(update);
}

/* The aspects that the caller could not change on the file itself. */
static unsigned predict_fixed(const struct target *target, struct attributes wanted)
{
    const struct user *caller = target->context->caller;
    const struct node *file = target_node(target);
    const bool owns = caller->uid == file->uid;
    const bool may_chown = capable_over(caller, file, CAP_CHOWN);
    const bool may_chgrp = may_chown || (owns && user_in_group(caller, wanted.gid));
    const bool may_chmod = owns || capable_over(caller, file, CAP_FOWNER);
    return (wanted.uid != file->uid && !may_chown ? ASPECT_OWNER : 0U) |
           (wanted.gid != file->gid && !may_chgrp ? ASPECT_GROUP : 0U) |
           (wanted.mode != (file->mode & ALLPERMS) && !may_chmod ? ASPECT_MODE : 0U);
}

static unsigned predict_lost(const struct update *update)
{
    const struct target *target = &update->target;
    return predict_lost_aspects(target->context->caller, &target->at.directory->node,
                                &update->plan.identity);
}

static bool predict_for_file(struct update *update)
{
    struct target *target = &update->target;
    struct plan *plan = &update->plan;
    bool worth_trying = false;
    if (!survey(update, &worth_trying))
        return false;
    if (worth_trying) {
        plan->obstacles.directory = !permission_to_add_name(target, &target->at.walk);
        plan->obstacles.lost |=
            predict_lost(update) | unmapped_aspects(target, target->request->owner);
        const struct node predicted = predict_new_node(target);
        if (target->request->strategy == STRATEGY_RENAME)
            identity_degrade(&plan->identity, &predicted, plan->obstacles.lost);
    }
    if (!choose(update))
        return false;
    const bool in_place = plan->choice.strategy == STRATEGY_INPLACE;
    if ((in_place && !target_check_requested(
                         target, predict_fixed(target, identity_attributes(&plan->identity)))) ||
        !backup_predict(update))
        return false;
    if (in_place)
        inplace_predict(update);
    return true;
}

static bool predict_name(struct update *update)
{
    struct target *target = &update->target;
    struct identity *identity = &update->plan.identity;
    if (!plan_name(update, backup_predict))
        return false;
    if (request_removes(target->request))
        return true;

    const struct node predicted = predict_new_node(target);
    const mode_t umask = target->context->umask;
    const struct attributes wanted =
        target->request->change == CHANGE_LINK
            ? new_link_attributes(target, &predicted)
            : target_attributes(
                  target,
                  (struct attributes){(update->input.origin.mode & ACCESSPERMS & ~umask) | S_IRWXU,
                                      predicted.uid, predicted.gid});
    *identity = (struct identity){.mode = wanted.mode, .uid = wanted.uid, .gid = wanted.gid};
    const unsigned lost = predict_lost(update);
    return target_check_requested(target, lost) &&
           (target->request->change != CHANGE_LINK || new_link_check_owner(update, lost));
}

bool plan_predict(struct update *update)
{
    struct target *target = &update->target;
    if (target->request->change != CHANGE_CONTENT)
        return predict_name(update);

    update->report.action = action_for(target);
    if (target->kind == TARGET_FILE)
        return predict_for_file(update);
    return choose_without_old_file(update) &&
           (target->kind == TARGET_STREAM ||
            (plan_foresee_identity(update, &update->plan.identity) &&
             target_check_requested(target, predict_lost(update))));
}

void plan_report_losses(struct update *update)
{
    const struct plan *plan = &update->plan;
    if (plan->choice.strategy == STRATEGY_RENAME && plan->choice.reason != REASON_NONE)
        add_warning(&update->target, WARNING_IDENTITY_CHANGED, "it is no longer the same file: %s",
                    reason_text(plan->choice.reason));
    if (update->target.request->change == CHANGE_LINK && plan->obstacles.lost != 0)
        add_warning(&update->target, WARNING_IDENTITY_CHANGED,
                    "the new link lacks the old one's %s",
                    plan->obstacles.lost & ASPECT_OWNER ? "owner" : "group");
    if (plan->identity.capability.name != NULL)
        add_warning(&update->target, WARNING_CAPABILITIES_DROPPED,
                    "its file capabilities were for the old content, and are dropped");
}
