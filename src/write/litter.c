#include "write/litter.h"

#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "journal/backup_swap.h"
#include "journal/trust.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>

char *validation_role(const char *target_name)
{
    enum {
        LONGEST_EXTENSION = 200
    };
    const char *dot = strrchr(target_name, '.');
    return text_format("check%s", dot != NULL && strlen(dot) <= LONGEST_EXTENSION ? dot : "");
}

static int remove_one(const char *path, const struct stat *facts, int type, struct FTW *place)
{
    (void)facts, (void)type;
    if (place->level > 0)
        (void)remove(path); /* what stays is tried again by the next write */
    return 0;
}

/* Nobody else can reach into the directory, so going by paths below it is safe. */
void litter_remove_directory(const struct directory *parent, const char *name)
{
    enum {
        OPEN_DIRECTORIES = 8
    };
    AUTO_CLOSE int fd = fd_open(parent->fd, name, O_PATH | O_DIRECTORY | O_NOFOLLOW, 0);
    struct node node;
    if (fd >= 0)
        (void)RETRY(unlinkat(fd, name, 0)); /* the copy has the name of its directory */
    if (RETRY(unlinkat(parent->fd, name, AT_REMOVEDIR)) == 0 || fd < 0 || node_of(fd, &node) < 0 ||
        node.uid != geteuid() || (node.mode & (S_IRWXG | S_IRWXO)))
        return;
    AUTO_FREE char *path = path_join(fd_path(fd).text, ".");
    (void)nftw(path, remove_one, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    (void)RETRY(unlinkat(parent->fd, name, AT_REMOVEDIR));
}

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

    AUTO_FREE char *validation = validation_role(at->walk.name);
    const char *const roles[] = {ROLE_INPUT, ROLE_NEW, ROLE_BACKUP, ROLE_JOURNAL, validation};
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        const struct temp_name name = temp_name(stem.text, roles[i]);
        if (!find(target, directory, name.text, vouched_for, &node))
            continue;
        if (roles[i] == validation && S_ISDIR(node.mode) && !target->request->no_lock)
            litter_remove_directory(directory, name.text);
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
