#include "write/update.h"

#include "base/fd.h"
#include "fs/copy.h"
#include "write/backup.h"
#include "write/locking.h"
#include "write/source.h"
#include "write/strategy.h"

#include <errno.h>
#include <stdlib.h>

struct update *update_new(const char *path, const struct write_request *request,
                          struct context *context)
{
    const struct update update = {
        .target = target_new(path, request, context),
        .source = source_for(request),
        .input = STAGE_INIT,
        .creation_mode = DEFFILEMODE,
    };
    return copy_bytes(&update, sizeof update);
}

bool update_is_active(const struct update *update)
{
    return update->state < UPDATE_COMMITTED;
}

struct stage *update_content(struct update *update)
{
    return update->edited != NULL ? update->edited : &update->input;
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
           errno != ENOENT || look_again(&update->target, "another run has removed our way back");
}

bool update_rest(struct update *update)
{
    struct target *target = &update->target;
    if (target->context->several || target->at.can.remote)
        fd_release(&target->at.walk.fd);
    return stage_rest(update_content(update)) == 0 ||
           fail_system(&target->error, ERROR_IO, "cannot stage the input");
}

void update_forget_plan(struct update *update)
{
    struct plan *plan = &update->plan;
    backup_release(update);
    if (plan->steps != NULL && plan->work != NULL)
        plan->steps->finish(update);
    /* A marker that stays has no record, and is litter for the next run. */
    if (!update->keeps_way_back)
        (void)!entry_remove(&update->target.context->journal, &update->marker);
    entry_release(&update->marker);
    identity_release(&plan->found);
    identity_release(&plan->identity);
    *plan = (struct plan){.choice = plan->choice};
}

void update_let_go(struct update *update)
{
    update_forget_plan(update);
    undo_list_release(&update->obsolete);
    update->has_whole_content = false;
    if (update->edited != NULL)
        stage_release(update->edited);
    free(TAKE(update->edited));
    if (update->source->lasts_one_lock || !update->input.complete)
        stage_release(&update->input);
    lock_release(&update->target);
}

void update_free(struct update *update)
{
    producers_free(&update->producers);
    stage_release(&update->input);
    update_let_go(update);
    target_release(&update->target);
    entry_release(&update->superseded);
    free(update->origin.relative);
    error_clear(&update->late_error);
    free(update->obstruction);
    free(update->advice);
    free(update->backup_path);
    free(update->sha256);
    free(update->current_sha256);
    bytes_release(&update->diff);
    free(update);
}
