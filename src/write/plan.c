#include "write/plan.h"

#include "base/signals.h"
#include "write/litter.h"
#include "write/permission.h"
#include "write/places.h"

#include <linux/capability.h>

struct attributes plan_attributes(const struct plan *plan)
{
    return (struct attributes){plan->identity.mode, plan->identity.uid, plan->identity.gid};
}

static void apply_request(const struct job *job, struct plan *plan)
{
    const struct attributes wanted = job_attributes(job, plan_attributes(plan));
    plan->identity.uid = wanted.uid;
    plan->identity.gid = wanted.gid;
    identity_set_mode(&plan->identity, wanted.mode);
}

/* Fails if something that the user asked for by name is among the `lost` aspects. */
static bool check_requested(struct job *job, unsigned lost)
{
    const struct write_request *request = job->request;
    const bool owner_lost = ((lost & ASPECT_OWNER) && request->owner.uid != NO_UID) ||
                            ((lost & ASPECT_GROUP) && request->owner.gid != NO_GID);
    if (!owner_lost && !((lost & ASPECT_MODE) && request->mode != NULL))
        return true;
    errno = EPERM;
    return fail_errno(job->error, ERROR_PERMISSION_DENIED, "cannot set the %s",
                      owner_lost ? "owner" : "mode");
}

/* What a file of the caller's would start as in the target's directory. */
static struct node predict_new_node(const struct job *job, const struct target *target)
{
    const struct node *directory = &walk_directory(&target->walk)->node;
    return (struct node){.uid = job->caller.uid,
                         .gid = directory->mode & S_ISGID ? directory->gid : job->caller.gid};
}

static unsigned predict_lost(const struct job *job, const struct target *target,
                             const struct plan *plan)
{
    return predict_lost_aspects(&job->caller, &walk_directory(&target->walk)->node,
                                &plan->identity);
}

/* The stage itself serves if it is unused, holds all the content, and lies in the right place. */
static int open_new_file(struct job *job, const struct target *target, struct stage *stage,
                         const struct parents *parents, struct plan *plan)
{
    const struct walk *walk = &target->walk;
    const struct node *directory = &walk_directory(walk)->node;
    const struct temp_name name = temp_name(walk->name, ROLE_NEW);
    if (stage->promotable && !(job->request->append && target->kind == TARGET_FILE) &&
        parents_descend(stage->file.named ? &(struct parents){0} : parents, &stage->directory,
                        directory)) {
        stage->promotable = false;
        plan->file = &stage->file;
        return plan->file->named ? 0 : tempfile_redirect(plan->file, walk->directory_fd, name);
    }

    plan->file = &plan->own;
    AUTO(place_release) struct place place = PLACE_INIT;
    if (place_open(&place, PLACE_BESIDE, &job->caller, walk, false) < 0 ||
        place_create(&place, plan->file, name, TEMP_NAME_IF_NEEDED,
                     target_tolerated_rights(job, target)) < 0)
        return -1;
    return stage_copy_whole(job, target, stage, plan->file->fd, !job->request->no_sync);
}

/*
 * The name comes before the identity, since a file that was given away may not be linked, and
 * before the sync, since btrfs may skip that for a file without one. The time is that of the
 * commit, not of the last byte of input.
 */
static int name_new_file(const struct target *target, struct tempfile *file)
{
    if (RETRY(futimens(file->fd, NULL)) < 0 && !place_unusable())
        return -1;
    return walk_directory(&target->walk)->node.append_only ? 0 : tempfile_link(file);
}

static bool fail_new_file(struct job *job)
{
    if (errno == ENOENT)
        return job_look_again(job, "its directory is gone");
    return errno_is_refusal(errno) ? fail_denied(job, job->request->path, OPERATION_ENTRY)
                                   : fail_system(job->error, ERROR_IO, "cannot make the new file");
}

static bool seal(struct job *job, struct plan *plan)
{
    struct node node;
    if (node_of(plan->file->fd, &node) < 0)
        return fail_new_file(job);
    plan->identity.uid = node.uid;
    plan->identity.gid = node.gid;
    plan->identity.mode = node.mode & ALLPERMS;
    if (job_sync_file(job, plan->file->fd) < 0)
        return fail_system(job->error, ERROR_IO, "cannot sync the new content");
    return tempfile_close(plan->file) == 0 ||
           fail_system(job->error, ERROR_IO, "cannot close the new file");
}

/* For a file system that takes a mode only at creation. */
static int recreate_with_mode(struct job *job, const struct target *target,
                              const struct stage *stage, struct plan *plan)
{
    const struct walk *walk = &target->walk;
    plan->file = &plan->own;
    if (tempfile_create(plan->file, walk->directory_fd, temp_name(walk->name, ROLE_NEW),
                        TEMP_NAME_AT_ONCE, plan->identity.mode) < 0)
        return -1;
    const int lost = identity_apply(plan->file->fd, &plan->identity);
    if (lost < 0 || (lost != 0 && job->request->mode != NULL))
        return lost;
    return stage_copy_whole(job, target, stage, plan->file->fd, !job->request->no_sync);
}

/* A new file keeps what its directory gave it, and gets the mode that `>` would have. */
static bool plan_creation(struct job *job, const struct target *target, struct stage *stage,
                          const struct parents *parents, struct plan *plan)
{
    const struct write_request *request = job->request;
    const bool keeps_names = walk_directory(&target->walk)->node.append_only;
    plan->choice = (struct choice){STRATEGY_ATOMIC, REASON_NONE};
    if (keeps_names && request->verify != NULL)
        return fail(job->error, ERROR_PERMISSION_DENIED, EPERM,
                    "--verify could not remove it again: its directory is append-only");

    const struct node predicted = predict_new_node(job, target);
    plan->identity = (struct identity){.uid = predicted.uid, .gid = predicted.gid};
    if (!request->dry_run && (open_new_file(job, target, stage, parents, plan) < 0 ||
                              name_new_file(target, plan->file) < 0 ||
                              identity_capture(plan->file->fd, &plan->identity) < 0))
        return fail_new_file(job);
    plan->identity.mode = mode_of_new_file(target->walk.directory_fd, DEFFILEMODE, job->umask);
    apply_request(job, plan);
    if (request->dry_run)
        return check_requested(job, predict_lost(job, target, plan));

    int lost = identity_apply(plan->file->fd, &plan->identity);
    if (lost == ASPECT_MODE && !request_sets_owner(request) && !keeps_names)
        lost = recreate_with_mode(job, target, stage, plan);
    return (lost >= 0 || fail_new_file(job)) && check_requested(job, (unsigned)lost) &&
           seal(job, plan);
}

/* An id that may be unmapped is not copied: chown would take it, and mean somebody else. */
static unsigned unmapped_aspects(const struct job *job, const struct target *target)
{
    const struct node *file = &target->walk.target.node;
    const struct owner given = job->request->owner;
    return (given.uid == NO_UID && id_may_be_unmapped(&job->caller.uids, file->uid) ? ASPECT_OWNER
                                                                                    : 0U) |
           (given.gid == NO_GID && id_may_be_unmapped(&job->caller.gids, file->gid) ? ASPECT_GROUP
                                                                                    : 0U);
}

/* Adds to the obstacles what only an attempt can show. */
static bool try_replacement(struct job *job, const struct target *target, struct stage *stage,
                            const struct parents *parents, struct plan *plan)
{
    if (open_new_file(job, target, stage, parents, plan) < 0 ||
        name_new_file(target, plan->file) < 0) {
        plan->obstacles.directory = errno != ENOENT && place_unusable();
        return plan->obstacles.directory || fail_new_file(job);
    }
    int lost = 0;
    if (job->request->strategy == STRATEGY_RENAME)
        lost = identity_approximate(plan->file->fd, &plan->identity, unmapped_aspects(job, target));
    else if (!plan->obstacles.unmapped_id)
        lost = identity_apply(plan->file->fd, &plan->identity);
    plan->obstacles.lost = (unsigned)lost;
    return lost >= 0 ||
           fail_system(job->error, ERROR_IO, "cannot give the new file its attributes");
}

static void predict_replacement(const struct job *job, const struct target *target,
                                struct plan *plan)
{
    plan->obstacles.lost = predict_lost(job, target, plan) | unmapped_aspects(job, target);
    const struct node predicted = predict_new_node(job, target);
    if (job->request->strategy == STRATEGY_RENAME)
        identity_settle(&plan->identity, &predicted, plan->obstacles.lost);
}

/* The aspects that the caller could not change on the file itself. */
static unsigned predict_fixed(const struct job *job, const struct node *file,
                              struct attributes wanted)
{
    const struct user *caller = &job->caller;
    const bool owns = caller->uid == file->uid;
    const bool may_chown = capable_over(caller, file, CAP_CHOWN);
    const bool may_chgrp = may_chown || (owns && user_in_group(caller, wanted.gid));
    const bool may_chmod = owns || capable_over(caller, file, CAP_FOWNER);
    return (wanted.uid != file->uid && !may_chown ? ASPECT_OWNER : 0U) |
           (wanted.gid != file->gid && !may_chgrp ? ASPECT_GROUP : 0U) |
           (wanted.mode != (file->mode & ALLPERMS) && !may_chmod ? ASPECT_MODE : 0U);
}

bool plan_choose(struct job *job, const struct target *target, struct plan *plan)
{
    const struct write_request *request = job->request;
    plan->choice = choose_strategy(request->strategy, request->append, plan->obstacles);
    const char *why = reason_text(plan->choice.reason);
    switch (plan->choice.strategy) {
    case STRATEGY_AUTO:
        error_set(job->error, ERROR_ATOMIC_IMPOSSIBLE, 0, "cannot replace it atomically: %s", why);
        error_hint(job->error, "--strategy=auto writes it in place");
        return false;
    case STRATEGY_INPLACE:
        job_note(job, "writing in place (%s): %s", reason_name(plan->choice.reason), why);
        return permission_check_in_place(job, target) &&
               (!request->dry_run ||
                check_requested(
                    job, predict_fixed(job, &target->walk.target.node, plan_attributes(plan))));
    default:
        job_note(job, "replacing it by an atomic rename");
        return check_requested(job, plan->obstacles.lost);
    }
}

static bool renames(struct choice choice)
{
    return choice.strategy == STRATEGY_ATOMIC || choice.strategy == STRATEGY_RENAME;
}

static int capture(const struct target *target, struct identity *identity)
{
    return identity_capture(target->fd >= 0 ? target->fd : target->walk.fd, identity);
}

bool plan_make(struct job *job, const struct target *target, struct stage *stage,
               const struct parents *parents, struct plan *plan)
{
    const struct write_request *request = job->request;
    if (target->kind != TARGET_FILE) {
        job_note(job, "creating it atomically");
        return plan_creation(job, target, stage, parents, plan);
    }

    plan->found_node = target->walk.target.node;
    if (capture(target, &plan->found) < 0 || capture(target, &plan->identity) < 0)
        return fail_errno(job->error, ERROR_IO, "cannot read its attributes");
    apply_request(job, plan);
    plan->obstacles = obstacles_in_place(&job->caller, &target->walk, false);

    /* An unmapped id is the reason only if the directory is none, which takes a try. */
    const struct choice so_far =
        choose_strategy(request->strategy, request->append, plan->obstacles);
    if (renames(so_far) || so_far.reason == REASON_UNMAPPED_ID) {
        if (request->append && !target_require_readable(job, target, "--append by rename"))
            return false;
        if (request->dry_run) {
            plan->obstacles.directory = !permission_to_add_name(job, &target->walk);
            predict_replacement(job, target, plan);
        } else if (!try_replacement(job, target, stage, parents, plan)) {
            return false;
        }
    }
    return plan_choose(job, target, plan) &&
           (request->dry_run || !renames(plan->choice) || seal(job, plan));
}

bool plan_confirm(struct job *job, struct target *target, const struct plan *plan)
{
    const bool copies_old = job->request->append && renames(plan->choice);
    if (!target_confirm(job, target,
                        request_depends_on_old(job->request) || copies_old ? SAME_CONTENT
                                                                           : SAME_ATTRIBUTES))
        return false;
    if (target->kind != TARGET_FILE || node_untouched(&plan->found_node, &target->walk.target.node))
        return true;

    /* The new file must not bring back, say, an ACL entry that was revoked a moment ago. */
    AUTO(identity_release) struct identity now = {0};
    if (capture(target, &now) < 0)
        return fail_errno(job->error, ERROR_IO, "cannot read its attributes");
    return identity_equal(&now, &plan->found) ||
           job_look_again(job, "its attributes are no longer the same");
}

void plan_report_losses(struct job *job, const struct plan *plan)
{
    if (plan->choice.strategy == STRATEGY_RENAME && plan->choice.reason != REASON_NONE)
        job_warn(job, WARNING_IDENTITY_CHANGED, "it is no longer the same file: %s",
                 reason_text(plan->choice.reason));
    if (plan->identity.capability.name != NULL)
        job_warn(job, WARNING_CAPABILITIES_DROPPED,
                 "its file capabilities were for the old content, and are dropped");
}

void plan_release(struct plan *plan)
{
    identity_release(&plan->found);
    identity_release(&plan->identity);
    tempfile_discard(&plan->own);
}
