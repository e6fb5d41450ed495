#include "recover/backups.h"

#include "base/text.h"
#include "journal/backup_swap.h"
#include "journal/kept.h"
#include "journal/saved.h"

#include <string.h>

/*
 * A record could name any file as a backup, and even root's may hold words that root has copied for
 * somebody. So the directory must show by itself that this backup was being made there.
 */
static bool vouches_for_backup(const struct user *caller, const struct member *member,
                               const struct directory *directory)
{
    const struct location *at = member->at;
    const struct record_backup *backup = &member->entry->backup;
    const struct temp_name aside = backup_aside_name(backup->pending_name);
    const char *const names[] = {backup->pending_name, aside.text, backup->name};
    const uid_t author = member->author;
    const bool sticky = directory->node.mode & S_ISVTX;
    struct node node;
    if (directory != member->marker.directory) {
        const struct temp_name usual = backup_pending_name(at, directory, backup->name);
        return !sticky && (author == 0 || author == caller->uid || author == directory->node.uid) &&
               strcmp(temp_name_untilded(names[0]).text, temp_name_untilded(usual.text).text) ==
                   0 &&
               (node_at(directory->fd, names[0], &node) == 0 ||
                node_at(directory->fd, names[1], &node) == 0);
    }
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (node_at(directory->fd, names[i], &node) == 0 &&
            !could_rename(caller, author, directory, &node))
            return false;
    AUTO_FREE char *usual = text_format("%s~", at->walk.name);
    return !sticky || strcmp(backup->name, usual) == 0;
}

static bool is_still_at(struct journal *journal, const struct directory *directory,
                        const char *path)
{
    return path[0] == '\0' || directory_open(journal->directories, path, 0) == directory;
}

/*
 * No marker there leads back, so a directory that a copied tree has left behind is the
 * original's.
 */
static struct directory *backup_directory(const struct incident *incident,
                                          const struct member *member)
{
    struct journal *journal = incident->journal;
    const struct record_backup *backup = &member->entry->backup;
    for (enum dir_way way = DIR_RELATIVE; backup->name != NULL && way < DIR_WAYS; way++) {
        struct directory *home = incident->record.home;
        struct directory *directory = dir_ref_open(journal, backup->directory, way, home);
        if (directory != NULL &&
            (directory == member->at->directory ||
             is_still_at(journal, home, incident->start.content.directory.absolute) ||
             !is_still_at(journal, directory, backup->directory.absolute)) &&
            vouches_for_backup(journal->caller, member, directory))
            return directory;
    }
    return NULL;
}

/* It may be the last copy of a version, and would go with the member's other working files. */
static bool save_backup(struct incident *incident, const struct member *member, int directory,
                        const char *name, const struct node *node)
{
    const struct location *at = member->at;
    if (!could_rename(incident->journal->caller, member->author, at->directory, node))
        return true;
    AUTO_FREE char *saved =
        save_entry(incident->journal, (struct saving){at->directory, at->walk.name, "backup"},
                   directory, name);
    if (saved != NULL)
        incident_note(incident, "a backup of %s cannot be given its name, and is kept as %s",
                      member->path, saved);
    return saved != NULL;
}

static int save_pending(struct incident *incident, const struct member *member)
{
    const int directory = member->at->directory->fd;
    const char *pending = member->entry->backup.pending_name;
    struct node node;
    return node_at(directory, pending, &node) < 0 ||
                   save_backup(incident, member, directory, pending, &node)
               ? 0
               : -1;
}

int backup_undo(struct incident *incident, const struct member *member)
{
    const struct record_backup *backup = &member->entry->backup;
    const bool is_lost = member->state->condition != CONDITION_OLD && !member->state->can_restore;
    struct directory *directory = backup_directory(incident, member);
    if (directory == NULL && backup->name != NULL && member->state->condition != CONDITION_OLD)
        incident_note(incident, "the backup %s of %s is left as the interrupted write left it",
                      backup->name, member->path);
    if (directory == NULL)
        return is_lost && backup->name != NULL ? save_pending(incident, member) : 0;
    sync_directory_later(incident->journal->syncer, directory, -1);
    const struct backup_names names = {directory, backup->name, backup->pending_name};
    struct node pending;
    if (is_lost)
        return node_at(directory->fd, names.pending, &pending) < 0 ? 0
                                                                   : backup_swap_in(names, NULL);
    AUTO_FREE char *saved = NULL;
    const int result = backup_swap_back(incident->journal, names, &backup->copy, &saved);
    if (saved != NULL)
        incident_note(incident, EARLIER_BACKUP_SAVED, backup->name, saved);
    return result;
}

void backup_clean_up(struct incident *incident, const struct member *member)
{
    const struct record_backup *backup = &member->entry->backup;
    struct directory *directory = backup_directory(incident, member);
    if (directory != NULL)
        (void)backup_clear((struct backup_names){directory, backup->name, backup->pending_name});
    if (member->entry != &incident->only || member->marker.name == NULL)
        return;
    /* Without a record, only the usual name is known. */
    const struct location *at = member->at;
    const struct temp_name aside = backup_aside_name(temp_name(at->walk.name, ROLE_BACKUP).text);
    AUTO(kept_release) struct kept earlier = KEPT_INIT;
    if (incident->decision == DECISION_CLEAN_UP && incident->situation.in_doubt &&
        kept_find(&earlier, at->directory, aside.text) > 0 &&
        !save_backup(incident, member, earlier.directory, earlier.name, &earlier.node))
        return;
    (void)!kept_remove(at->directory, aside.text);
    (void)!kept_remove(at->directory, temp_name_untilded(aside.text).text);
}
