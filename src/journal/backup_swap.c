#include "journal/backup_swap.h"

#include "base/signals.h"
#include "base/text.h"
#include "journal/kept.h"
#include "journal/saved.h"

#include <stdio.h>
#include <unistd.h>

/* In another directory, the target's name may be that of some other member. */
struct temp_name backup_pending_name(const struct location *at, const struct directory *directory,
                                     const char *final)
{
    AUTO_FREE char *key =
        directory == at->directory ? copy_string(at->walk.name) : path_join(at->walk.name, final);
    return temp_name(key, ROLE_BACKUP);
}

struct temp_name backup_aside_name(const char *pending)
{
    return temp_name_extend(pending, "earlier");
}

static int move(const struct directory *directory, const char *from, const char *to)
{
    return RETRY(renameat(directory->fd, from, directory->fd, to));
}

/* Returns whether the name is there. */
static int look(const struct directory *directory, const char *name, struct node *node)
{
    return node_at(directory->fd, name, node) == 0 ? true : errno == ENOENT ? false : -1;
}

int backup_swap_in(struct backup_names names, const struct syncer *encloser)
{
    const struct directory *directory = names.directory;
    const struct temp_name aside = backup_aside_name(names.pending);
    struct node earlier;
    const int there = look(directory, names.final, &earlier);
    if (there > 0 && S_ISDIR(earlier.mode)) {
        errno = EISDIR;
        return -1;
    }
    if (there < 0 || (there && (kept_remove(directory, aside.text) < 0 ||
                                (encloser != NULL ? kept_enclose(encloser, directory, names.final,
                                                                 aside.text, true)
                                                  : move(directory, names.final, aside.text)) < 0)))
        return -1;
    return move(directory, names.pending, names.final);
}

int backup_swap_back(struct journal *journal, struct backup_names names, const struct stamp *copy,
                     char **saved)
{
    struct directory *directory = names.directory;
    const struct temp_name aside = backup_aside_name(names.pending);
    struct node node;
    const int waits = look(directory, names.pending, &node);
    const int taken = look(directory, names.final, &node);
    if (waits < 0 || taken < 0)
        return -1;
    const int is_copy = waits || !taken ? false
                        : stamp_is_inode(copy, &node)
                            ? true
                            : stamp_matches_at(copy, directory->fd, names.final);
    if (is_copy < 0 || (is_copy && move(directory, names.final, names.pending) < 0))
        return -1;
    AUTO(kept_release) struct kept earlier = KEPT_INIT;
    const int has_earlier = kept_find(&earlier, directory, aside.text);
    if (has_earlier <= 0 || !taken || is_copy)
        return has_earlier <= 0 ? has_earlier : kept_move_back(&earlier, names.final, true);
    *saved = save_entry(journal, (struct saving){directory, names.final, "backup"},
                        earlier.directory, earlier.name);
    return *saved != NULL ? 0 : -1;
}

bool backup_clear(struct backup_names names)
{
    const struct temp_name aside = backup_aside_name(names.pending);
    AUTO(kept_release) struct kept earlier = KEPT_INIT;
    struct node node;
    (void)RETRY(unlinkat(names.directory->fd, names.pending, 0));
    const int has_earlier = kept_find(&earlier, names.directory, aside.text);
    /* If the name is free, the swap was cut off half way. */
    const int taken = has_earlier > 0 ? look(names.directory, names.final, &node) : true;
    return has_earlier >= 0 && taken >= 0 &&
           (taken ? kept_remove(names.directory, aside.text)
                  : kept_move_back(&earlier, names.final, true)) == 0;
}
