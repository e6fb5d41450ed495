#include "write/validation_copy.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "write/op/new_file.h"
#include "write/plan.h"
#include "write/warnings.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>

enum {
    MOST_LINKS = 1000,
};

static const char *last_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}

static bool would_expose(const struct target *target, const struct identity *identity)
{
    const struct node *old = target_node(target);
    return (identity->mode & SETID_BITS) || target->at.walk.end == WALK_PARENT_MISSING ||
           (target->kind == TARGET_FILE &&
            (identity->uid != old->uid || identity->gid != old->gid ||
             may_hide_acl(&target->at.walk.target, identity) ||
             (identity->mode & ~old->mode & (S_IRWXG | S_IRWXO) & ~(mode_t)(S_IXGRP | S_IXOTH))));
}

static bool enters_without_listing(unsigned rights)
{
    return (rights & (R_OK | X_OK)) == X_OK;
}

/* Only those who can enter the home get here, and the links show them the names that it holds. */
static mode_t mode_for(const struct validation_copy *copy)
{
    if (copy->must_hide || !copy->is_beside)
        return S_IRWXU;
    const mode_t home = copy->home->node.mode;
    bool hides_names = enters_without_listing(home >> 3) || enters_without_listing(home);
    AUTO(acl_release) struct acl acl = acl_read(copy->home->fd, ACL_ACCESS_ATTRIBUTE);
    for (size_t i = 0; i < acl.count; i++)
        hides_names |= enters_without_listing(acl.entries[i].rights);
    return S_IRWXU | S_IXGRP | S_IXOTH | (hides_names ? 0 : S_IRGRP | S_IROTH);
}

static int link_sibling(const struct validation_copy *copy, const char *name)
{
    AUTO_FREE char *sibling = path_join(copy->is_beside ? ".." : copy->home->path, name);
    return RETRY(symlinkat(sibling, copy->directory.fd, name));
}

static void forget_siblings(struct validation_copy *copy)
{
    while (copy->sibling_count > 0)
        free(copy->siblings[--copy->sibling_count]);
    free(TAKE(copy->siblings));
}

static int link_siblings(struct validation_copy *copy, const struct target *target)
{
    AUTO(dir_release) struct dir *listing = dir_open(copy->home->fd, ".");
    for (const char *name;
         copy->sibling_count <= MOST_LINKS && (name = dir_next_name(listing)) != NULL;) {
        if (text_starts_with(name, TEMP_PREFIX))
            continue;
        copy->siblings = grow(copy->siblings, copy->sibling_count, sizeof *copy->siblings);
        copy->siblings[copy->sibling_count++] = copy_string(name);
    }
    if (listing == NULL || copy->sibling_count > MOST_LINKS) {
        note(target, "its directory is too large or cannot be listed, so the copy has no siblings");
        forget_siblings(copy);
    }
    for (size_t i = 0; i < copy->sibling_count; i++) {
        if (link_sibling(copy, copy->siblings[i]) == 0 || errno == EEXIST)
            continue;
        if (!place_unusable())
            return -1;
        forget_siblings(copy); /* this file system has no links */
    }
    return 0;
}

/* A script that makes "$1.db" or "$1-journal" must not reach the real one through a link. */
static bool is_named_after(const struct validation_copy *copy, const char *sibling,
                           const char *name)
{
    struct stat facts;
    return text_starts_with(sibling, name) && !isalnum((unsigned char)sibling[strlen(name)]) &&
           (RETRY(fstatat(copy->home->fd, sibling, &facts, 0)) < 0 || !S_ISDIR(facts.st_mode));
}

static int unlink_namesakes(const struct validation_copy *copy, const char *name)
{
    for (size_t i = 0; i < copy->sibling_count; i++)
        if (is_named_after(copy, copy->siblings[i], name) &&
            RETRY(unlinkat(copy->directory.fd, copy->siblings[i], 0)) < 0 && errno != ENOENT)
            return -1;
    return RETRY(unlinkat(copy->directory.fd, name, 0)) == 0 || errno == ENOENT ? 0 : -1;
}

/* Puts the directory back as it was before the copy was made. */
static int remove_file(struct validation_copy *copy)
{
    fd_release(&copy->input);
    AUTO_FREE char *path = TAKE(copy->path);
    const char *name = last_name(path);
    if (unlink_namesakes(copy, name) < 0)
        return -1;
    for (size_t i = 0; i < copy->sibling_count; i++)
        if (is_named_after(copy, copy->siblings[i], name) &&
            link_sibling(copy, copy->siblings[i]) < 0)
            return -1;
    return 0;
}

static void destroy(struct validation_copy **copy)
{
    if (*copy == NULL)
        return;
    fd_release(&(*copy)->input);
    fd_release(&(*copy)->watcher);
    tempdir_discard(&(*copy)->directory);
    forget_siblings(*copy);
    free((*copy)->path);
    free(TAKE(*copy));
}

/*
 * Returns a descriptor for writing. A script can use the copy only by its path, which may be too
 * long, or closed to the caller.
 */
static int create_file(struct validation_copy *copy, const struct target *target)
{
    const struct tempdir *directory = &copy->directory;
    const char *resolved = target->at.walk.target.path;
    const char *name = last_name(resolved != NULL ? resolved : target->path);
    AUTO_FREE char *place = path_join(directory->parent->path, directory->name.text);
    copy->path = path_join(place, name);
    copy->is_stuck = unlink_namesakes(copy, name) < 0;
    if (copy->is_stuck)
        return -1;

    const mode_t mask = umask(0);
    AUTO_CLOSE int fd = fd_open(directory->fd, name, O_RDWR | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
    umask(mask);
    struct node node;
    if (fd < 0 || node_of(fd, &node) < 0 || node_is_named(fd, AT_FDCWD, copy->path) <= 0)
        return -1;
    const bool imposes_too_much =
        copy->is_beside && !copy->must_hide &&
        (node.mode & (S_IRWXG | S_IRWXO) & ~target_tolerated_rights(target));
    errno = EACCES;
    return imposes_too_much ? -1 : fd_take(&fd);
}

/* The targets come directory by directory, so a spare from another home is of no more use. */
static struct validation_copy *take_spare(struct context *context,
                                          const struct validation_copy *wanted)
{
    if (context->spare_copies != NULL && context->spare_copies->home != wanted->home)
        validation_copies_release(context);
    for (struct validation_copy **link = &context->spare_copies; *link != NULL;
         link = &(*link)->next_spare) {
        struct validation_copy *spare = *link;
        if (spare->home == wanted->home && spare->must_hide == wanted->must_hide) {
            *link = spare->next_spare;
            return spare;
        }
    }
    return NULL;
}

static int create(struct validation_copy **copy, struct target *target,
                  const struct identity *identity)
{
    struct context *context = target->context;
    const struct location *at = target->kind != TARGET_STREAM ? &target->at : NULL;
    const bool has_home = at != NULL && !at->walk.nameless && at->walk.end != WALK_PARENT_MISSING;
    struct validation_copy fresh = {.input = -1,
                                    .watcher = -1,
                                    .directory = TEMPDIR_INIT,
                                    .home = has_home ? at->directory : NULL,
                                    .must_hide = would_expose(target, identity)};
    *copy = take_spare(context, &fresh);
    int fd = *copy != NULL && !place_would_expose((*copy)->directory.parent, at)
                 ? create_file(*copy, target)
                 : -1;
    for (enum place_kind kind = PLACE_BESIDE; kind < PLACE_MEMORY && fd < 0; kind++) {
        if (*copy != NULL && (*copy)->is_stuck)
            break;
        destroy(copy);
        fresh.is_beside = kind == PLACE_BESIDE;
        *copy = copy_bytes(&fresh, sizeof fresh);
        struct place place;
        const int cause = errno;
        if (place_open_for_content(&place, &context->journal, kind, at, !context->read_only) < 0)
            errno = cause; /* a place that is not there explains nothing */
        else if (tempdir_create(&(*copy)->directory, place.directory,
                                place_name(&place, &target->at, ROLE_CHECK),
                                mode_for(*copy)) == 0 &&
                 (!has_home || link_siblings(*copy, target) == 0))
            fd = create_file(*copy, target);
    }
    return fd;
}

static int give_identity(int fd, struct update *update, struct identity *identity)
{
    const struct target *target = &update->target;
    if (target->kind == TARGET_STREAM)
        return 0;
    if (target->kind == TARGET_FILE)
        return identity_approximate(fd, identity, unmapped_aspects(target, target->request->owner));
    /* It keeps what its directory gave it, as the new file will. */
    identity_release(identity);
    if (identity_capture(fd, identity) < 0)
        return -1;
    identity_of_creation(update, identity);
    return identity_approximate(fd, identity, 0);
}

struct validation_copy *validation_copy_make(struct update *update, struct identity *identity)
{
    AUTO(destroy) struct validation_copy *copy = NULL;
    AUTO_CLOSE int fd = create(&copy, &update->target, identity);
    if (fd < 0 || update_copy_content(update, fd, false, false) < 0)
        return NULL;
    copy->input =
        fd_open(copy->directory.fd, last_name(copy->path), O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0);
    /* While it is open for writing, it cannot be run. */
    return copy->input >= 0 && give_identity(fd, update, identity) >= 0 && fd_close(&fd) == 0
               ? TAKE(copy)
               : NULL;
}

/* Takes the events that are waiting, and returns whether there were any. */
static bool drain(int watcher)
{
    char events[sizeof(struct inotify_event) * 8];
    bool any = false;
    while (watcher >= 0 && RETRY(read(watcher, events, sizeof events)) > 0)
        any = true;
    return any;
}

/* The watcher serves every copy in the directory, because closing one takes milliseconds. */
void validation_copy_watch(struct validation_copy *copy)
{
    if (copy->watcher < 0)
        copy->watcher = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    (void)drain(copy->watcher);
    /* If this fails, only the offset of stdin shows a read. */
    (void)inotify_add_watch(copy->watcher, copy->path, IN_OPEN | IN_ACCESS | IN_ONESHOT);
}

bool validation_copy_was_read(const struct validation_copy *copy)
{
    return lseek(copy->input, 0, SEEK_CUR) > 0 || drain(copy->watcher);
}

void validation_copy_retire(struct validation_copy *copy, struct context *context)
{
    if (remove_file(copy) < 0) {
        destroy(&copy);
        return;
    }
    copy->next_spare = context->spare_copies;
    context->spare_copies = copy;
}

void validation_copies_release(struct context *context)
{
    while (context->spare_copies != NULL) {
        struct validation_copy *spare = context->spare_copies;
        context->spare_copies = spare->next_spare;
        destroy(&spare);
    }
}
