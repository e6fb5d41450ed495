#include "recover/scan.h"

#include "base/fd.h"
#include "base/text.h"
#include "fs/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

static void add_members(struct incident *incident, const struct record_member entries[],
                        size_t count)
{
    incident->members = resize(NULL, count, sizeof *incident->members);
    incident->states = resize(NULL, count, sizeof *incident->states);
    for (size_t i = 0; i < count; i++) {
        incident->states[i] = (struct member_state){0};
        incident->members[i] =
            (struct member){&entries[i], .copy = UNDO_COPY_INIT, .state = &incident->states[i]};
    }
    incident->count = count;
}

static void take_start(struct incident *incident, const struct location *at)
{
    struct member *member = &incident->members[0];
    incident->is_local = member->enrolled = true;
    member->directory = at->directory;
    member->path = location_real_path(at);
}

static void add_only_member(struct incident *incident, const struct location *at,
                            enum member_kind kind)
{
    incident->only = (struct record_member){kind, .name = "", .kept_name = ""};
    add_members(incident, &incident->only, 1);
    take_start(incident, at);
}

static void name_after(struct incident *incident, const char *noun, char *path,
                       const struct node *node)
{
    free(incident->path);
    incident->noun = noun;
    incident->path = path;
    incident->author = node->uid;
    incident->when = node->modified.tv_sec;
}

void incident_of_file(struct incident *incident, struct location *at, struct undo_copy *copy)
{
    add_only_member(incident, at, MEMBER_IN_PLACE);
    struct member *member = &incident->members[0];
    member->at = at;
    if (copy == NULL) {
        name_after(incident, "mark", NULL, location_node(at));
        return;
    }
    name_after(incident, "undo copy", copy_string(copy->path), &copy->node);
    member->copy = *copy;
    *copy = UNDO_COPY_INIT;
    /* A file that is gone may have been named only by its stem. */
    const char *name = member->copy.target_name;
    if (at->walk.end != WALK_FOUND && name != NULL && strchr(name, '/') == NULL) {
        free(member->path);
        member->path = path_join(at->directory->path, name);
    }
}

static bool is_start_marker(const struct incident *incident, const struct journal_file *marker)
{
    const struct journal_file *start = &incident->start.entry;
    return marker->name != NULL && node_same(&marker->directory->node, &start->directory->node) &&
           strcmp(marker->name, start->name) == 0;
}

/* Returns whether `evidence` makes its file this member of this very write. */
static int leads_to_record(const struct incident *incident, const struct member *member,
                           const struct evidence *evidence)
{
    const struct found_marker *marker = &evidence->marker;
    if (marker->entry.name == NULL ||
        (evidence->copy != NULL) != (member->entry->kind == MEMBER_IN_PLACE))
        return false;
    if (member->entry == &incident->only)
        return is_start_marker(incident, &marker->entry);
    struct directory *home = NULL;
    if (marker->objection != NULL ||
        !digest_equal(&marker->content.record, &incident->start.content.record))
        return false;
    return marker_find_home(incident->journal, marker, &home) < 0
               ? -1
               : home != NULL && node_same(&home->node, &incident->record.home->node);
}

/* Somebody may have moved another user's record and markers into a shared directory. */
static bool was_recorded_here(const struct incident *incident, const struct member *member,
                              const struct location *at)
{
    const struct record_member *entry = member->entry;
    return !is_shared_directory(at->directory) || entry == &incident->only ||
           entry->kind == MEMBER_IN_PLACE || at->walk.end != WALK_FOUND ||
           binding_holds(entry->directory.binding, &at->directory->node, &at->directory->can) ||
           stamp_is_inode(&entry->old, location_node(at)) ||
           stamp_is_inode(&entry->new, location_node(at));
}

static int enrol_at(struct incident *incident, struct member *member, struct location *at)
{
    AUTO(evidence_release) struct evidence evidence = {0};
    journal_file_release(&member->marker);
    undo_copy_release(&member->copy);
    /* The file's mark may be that of another of its hard links, which was written in place. */
    const bool by_name = member_goes(member->entry->kind) || S_ISLNK(member->entry->new.mode);
    const int leads =
        (by_name ? evidence_find_marker : evidence_find)(incident->journal, at, &evidence) < 0
            ? -1
            : leads_to_record(incident, member, &evidence);
    member->enrolled = leads > 0 && was_recorded_here(incident, member, at);
    if (!member->enrolled)
        return leads < 0 && errno != ESTALE ? -1 : 0;
    member->marker = evidence.marker.entry;
    evidence.marker.entry = (struct journal_file){0};
    member->author = evidence.marker.node.uid;
    if (evidence.copy != NULL) {
        member->copy = *evidence.copy;
        *evidence.copy = UNDO_COPY_INIT;
    }
    return 0;
}

int member_enrol(struct incident *incident, struct member *member)
{
    return enrol_at(incident, member, member->at);
}

static int look_in(struct incident *incident, struct member *member, struct directory *directory)
{
    AUTO(walk_release)
    struct walk walk = walk_name(directory->fd, directory->path, member->entry->name);
    errno = walk.errnum;
    if (walk.end == WALK_FAILED)
        return dir_is_absent() ? 0 : -1;
    AUTO(location_release) struct location at = LOCATION_INIT;
    location_set(&at, incident->journal->directories, &walk);
    const int result = enrol_at(incident, member, &at);
    fd_release(&member->copy.fd);
    /* Another file system may be mounted where the member was, and then nothing is known. */
    if (!member->enrolled && member_appears(member->entry->kind) && at.walk.end == WALK_MISSING &&
        binding_holds(member->entry->directory.binding, &directory->node, &directory->can))
        member->state->condition = CONDITION_OLD;
    return result;
}

static int locate(struct incident *incident, struct member *member, const struct location *start)
{
    const struct dir_ref ref = member->entry->directory;
    struct directory *home = incident->record.home;
    bool is_same_directory = strcmp(ref.relative, ".") == 0;
    for (enum dir_way way = DIR_RELATIVE; way <= DIR_WAYS && !member->enrolled; way++) {
        /* The way by which we came may be the only one left, if the directory has been renamed. */
        errno = ENOENT;
        struct directory *directory =
            way < DIR_WAYS ? dir_ref_open(incident->journal, ref, way, home)
            : member->directory == NULL && ref.binding.born_seconds != 0 &&
                    binding_holds(ref.binding, &start->directory->node, &start->directory->can)
                ? start->directory
                : NULL;
        if (directory == NULL ? !dir_is_absent() : look_in(incident, member, directory) < 0)
            return -1;
        if (directory != NULL && (member->enrolled || member->directory == NULL))
            member->directory = directory;
        is_same_directory |=
            way == DIR_ABSOLUTE && directory != NULL && directory == member->directory;
    }
    member->path = path_join(member->directory != NULL ? member->directory->path : ref.absolute,
                             member->entry->name);
    if (!member->enrolled && !is_same_directory && incident->objection == NULL)
        incident->objection = dir_ref_explain(incident->journal, ref, home);
    return 0;
}

/* Returns whether the record leads back to the start. */
static int add_recorded_members(struct incident *incident, const struct location *at, bool in_place)
{
    const struct record *record = &incident->record.record;
    add_members(incident, record->members, record->count);
    /* A mounted file has another path in each container, and its undo copy says that it is this. */
    if (in_place && record->count == 1 && record->members[0].kind == MEMBER_IN_PLACE) {
        take_start(incident, at);
        return true;
    }
    /* A partial copy has many markers that are not led back to, so the likely member goes first. */
    bool leads_back = false;
    for (unsigned round = 0, likely = 0; round < 2 && (likely == 0 || leads_back); round++) {
        for (size_t i = 0; i < incident->count; i++) {
            struct member *member = &incident->members[i];
            const struct temp_name stem = temp_name(member->entry->name, NULL);
            if ((strstr(incident->start.entry.name, stem.text + strlen(TEMP_PREFIX)) == NULL) !=
                round)
                continue;
            if (locate(incident, member, at) < 0)
                return -1;
            likely++;
            leads_back |= is_start_marker(incident, &member->marker);
        }
    }
    return leads_back;
}

/* A record that cannot be read does not lead back, and a copy of a marker must not discard it. */
static bool owns_record(const struct incident *incident)
{
    const struct found_marker *marker = &incident->start;
    return incident->record.home == marker->entry.directory || marker_is_original(marker);
}

int incident_of_marker(struct incident *incident, const struct location *at,
                       struct evidence *evidence, struct found_record *record)
{
    const bool in_place = evidence->copy != NULL;
    struct found_record *found = &incident->record;
    const struct journal_file *marker = &incident->start.entry;
    incident->start = evidence->marker;
    evidence->marker = (struct found_marker){0};
    *found = *record;
    *record = FOUND_RECORD_INIT;
    if (record_read(incident->journal, &incident->start, found) < 0)
        return -1;

    const bool is_sound = found->state == RECORD_IDLE || found->state == RECORD_PENDING;
    if (is_sound) {
        const int leads_back = add_recorded_members(incident, at, in_place);
        if (leads_back != 0) {
            name_after(incident, "record", path_join(found->home->path, found->entry.name),
                       &found->node);
            incident->situation.pending = found->state == RECORD_PENDING;
            incident->situation.needs_commit = found->record.needs_commit;
            incident->situation.incomplete = incident->objection != NULL;
            return leads_back < 0 ? -1 : 0;
        }
        incident_drop_members(incident);
        found->state = RECORD_UNUSABLE;
        found->objection =
            text_format("its record does not name this file, which may be a copy: see %s/%s",
                        found->home->path, found->entry.name);
    }
    if (is_sound || !owns_record(incident)) {
        journal_file_release(&found->entry);
        journal_file_release(&found->flag);
    }
    add_only_member(incident, at, in_place ? MEMBER_IN_PLACE : MEMBER_REPLACED);
    /* Version 1 removes its record first of all. Version 2 has lost it by some accident. */
    incident->situation.in_doubt = incident->start.content.digits[0] != '\0';
    incident->only_kept_name = temp_name(at->walk.name, ROLE_OLD);
    if (!in_place && incident->situation.in_doubt)
        incident->only.kept_name = incident->only_kept_name.text;
    name_after(incident, "marker", path_join(marker->directory->path, marker->name),
               &incident->start.node);
    incident->situation.pending = incident->situation.incomplete = found->state == RECORD_UNUSABLE;
    free(incident->objection);
    incident->objection = TAKE(found->objection);
    return 0;
}

static bool exists(const struct directory *directory, const char *name)
{
    struct node node;
    return node_at(directory->fd, name, &node) == 0 || (errno != ENOENT && errno != ESTALE);
}

/* A recovery that has renamed a file back has lost its lock on that, but holds the record. */
static bool is_being_recovered(const struct found_record *found)
{
    AUTO_CLOSE int fd =
        fd_open(found->home->fd, found->entry.name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0);
    return fd >= 0 && lock_is_held(fd, lock_kind_for(&found->home->can));
}

bool incident_is_current(const struct incident *incident)
{
    const struct found_record *found = &incident->record;
    const struct temp_name flag = record_flag_name(&incident->start.content);
    if (incident->start.entry.name == NULL)
        return true;
    if ((found->entry.name != NULL &&
         (is_being_recovered(found) || !exists(found->home, found->entry.name))) ||
        !marker_is_unchanged(&incident->start))
        return false;
    struct node node;
    return found->flag.name != NULL
               ? exists(found->home, found->flag.name)
               : found->state != RECORD_IDLE || node_at(found->home->fd, flag.text, &node) < 0 ||
                     node.uid != found->node.uid;
}
