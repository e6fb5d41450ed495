#include "write/op/old_file.h"

#include "base/text.h"
#include "journal/saved.h"
#include "write/lock.h"

#include <errno.h>
#include <string.h>

struct temp_name old_name_for(const struct location *at)
{
    struct temp_name name = temp_name(at->walk.name, ROLE_OLD);
    struct node taken;
    if (node_at(at->directory->fd, name.text, &taken) == 0)
        temp_name_randomize(name.text);
    return name;
}

bool old_advise(struct update *update, const char *name)
{
    update->report.advice = text_format("run safewrite --recover on it; the old file is %s in %s",
                                        name, update->target.at.directory->path);
    return false;
}

bool old_finish_rollback(struct update *update, int result)
{
    struct target *target = &update->target;
    if (result < 0) {
        update->report.obstruction = copy_string(strerror(errno));
        return false;
    }
    sync_directory_later(&target->context->syncer, target->at.directory, target->at.fd);
    lock_take_again(target);
    return true;
}

int old_move_back(const struct location *at, const char *name, bool replaces)
{
    AUTO(kept_release) struct kept kept = KEPT_INIT;
    const int found = kept_find(&kept, at->directory, name);
    if (found == 0)
        errno = ENOENT;
    return found > 0 ? kept_move_back(&kept, at->walk.name, replaces) : -1;
}

int old_find(const struct incident *incident, const struct member *member, struct kept *kept)
{
    const struct location *at = member->at;
    const int found = kept_find(kept, at->directory, member->entry->kept_name);
    if (found <= 0)
        return found;
    /* The owner of an enclosure can swap what is in it at any moment. */
    return could_rename(incident->journal->caller, member->author, at->directory, &kept->node) &&
           (kept->enclosure < 0 || kept->enclosure_owner == member->author ||
            !(at->directory->node.mode & S_ISVTX)) &&
           !(at->walk.end == WALK_FOUND && node_same(&kept->node, location_node(at)));
}

bool old_may_be_planted(const struct member *member, const struct kept *kept)
{
    return (member->at->directory->node.mode & S_ISVTX) && kept->node.uid != member->author &&
           kept->node.uid != member->entry->kept.uid;
}

/* The dead run may not have got as far as a sync, whichever file has the name. */
int old_keep_name(struct incident *incident, struct member *member)
{
    sync_directory_later(incident->journal->syncer, member->at->directory, member->at->fd);
    return 0;
}

int old_restore(struct incident *incident, struct member *member)
{
    struct location *at = member->at;
    (void)old_keep_name(incident, member);
    location_close(at);
    return old_move_back(at, member->entry->kept_name,
                         member->entry->kind != MEMBER_REMOVED ||
                             member->state->step == RECOVERY_STEP_DISPLACE);
}

int old_save_edit(struct incident *incident, struct member *member)
{
    const struct location *at = member->at;
    if (at->walk.end != WALK_FOUND)
        return 0;
    member->saved_edit =
        save_entry(incident->journal, (struct saving){at->directory, at->walk.name, "edited"},
                   at->directory->fd, at->walk.name);
    return member->saved_edit != NULL ? 0 : -1;
}

/* Whatever has the kept name is saved, since it may be the old file with changes of its own. */
int old_save(struct incident *incident, struct member *member)
{
    const struct location *at = member->at;
    AUTO(kept_release) struct kept kept = KEPT_INIT;
    const int found =
        member->entry->kept_name[0] != '\0' ? old_find(incident, member, &kept) : false;
    if (found <= 0)
        return found;
    member->saved_old =
        save_entry(incident->journal, (struct saving){at->directory, at->walk.name, "old"},
                   kept.directory, kept.name);
    return member->saved_old != NULL ? 0 : -1;
}
