#include "write/validate.h"

#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "write/litter.h"
#include "write/new_file.h"
#include "write/plan.h"
#include "write/remarks.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#define HOW_TO_VALIDATE                                                                           \
    "the new content is in the file \"$1\" and on the script's stdin, while the target is still " \
    "old; to test the target itself, use --verify"

struct specimen {
    struct tempfile file;
    struct directory *parent; /* of the private directory, or NULL if there is none */
    struct directory private;
    struct temp_name name;
    char *path;
    int input;
};

static void specimen_clear(struct specimen *specimen)
{
    fd_release(&specimen->input);
    tempfile_discard(&specimen->file);
    if (specimen->parent != NULL) {
        fd_release(&specimen->private.fd);
        litter_remove_directory(TAKE(specimen->parent), specimen->name.text);
    }
    free(TAKE(specimen->path));
}

static void specimen_free(struct specimen **specimen)
{
    if (*specimen != NULL)
        specimen_clear(*specimen);
    free(TAKE(*specimen));
}

static int make_private_directory(struct specimen *specimen, struct directory *parent)
{
    const char *name = specimen->name.text;
    errno = EPERM;
    if (parent->node.append_only)
        return -1;
    const mode_t mask = umask(0);
    int made = RETRY(mkdirat(parent->fd, name, S_IRWXU));
    for (unsigned tries = 0; made < 0 && errno == EEXIST && tries < MAX_LOOKS; tries++) {
        temp_name_randomize(specimen->name.text);
        made = RETRY(mkdirat(parent->fd, name, S_IRWXU));
    }
    umask(mask);
    if (made < 0)
        return -1;

    specimen->parent = parent;
    struct directory *private = &specimen->private;
    *private = (struct directory){
        .fd = fd_open(parent->fd, name, O_PATH | O_DIRECTORY | O_NOFOLLOW, 0), .can = parent->can};
    if (private->fd < 0 || node_of(private->fd, &private->node) < 0)
        return -1;
    errno = EACCES;
    return private->node.uid == geteuid() && !(private->node.mode & (S_IRWXG | S_IRWXO)) ? 0 : -1;
}

static bool widens_access(const struct target *target, const struct identity *identity)
{
    const struct node *old = target_node(target);
    return (identity->mode & SETID_BITS) ||
           (target->kind == TARGET_FILE &&
            (identity->uid != old->uid || identity->gid != old->gid ||
             (identity->mode & ~old->mode & (S_IRWXG | S_IRWXO) & ~(mode_t)(S_IXGRP | S_IXOTH))));
}

/* A script can use the copy only by its path, which may be too long, or closed to the caller. */
static int create_in(struct specimen *specimen, struct target *target, struct place place,
                     bool hidden)
{
    AUTO_FREE char *role = validation_role(target->at.walk.name);
    specimen->name = place_name(&place, &target->at, role);
    specimen->path = copy_string(place.directory->path);
    if (hidden) {
        if (place.kind != PLACE_BESIDE && !target->request->no_lock)
            litter_remove_directory(place.directory, specimen->name.text);
        if (make_private_directory(specimen, place.directory) < 0)
            return -1;
        AUTO_FREE char *outer = specimen->path;
        specimen->path = path_join(outer, specimen->name.text);
        place.directory = &specimen->private;
    }
    if (place_create(&place, &specimen->file, specimen->name, TEMP_NAME_AT_ONCE,
                     hidden ? ACCESSPERMS : target_tolerated_rights(target)) < 0)
        return -1;
    AUTO_FREE char *directory = specimen->path;
    specimen->path = path_join(directory, specimen->file.name);
    return node_is_named(specimen->file.hold, AT_FDCWD, specimen->path) > 0 ? 0 : -1;
}

/* Away from the target's directory, nothing but a private one keeps the same people out. */
static int create(struct specimen *specimen, struct target *target, const struct identity *identity)
{
    struct context *context = target->context;
    const struct location *at = target->kind != TARGET_STREAM ? &target->at : NULL;
    for (enum place_kind kind = PLACE_BESIDE; kind < PLACE_MEMORY; kind++) {
        const bool hidden =
            at != NULL && (kind != PLACE_BESIDE || widens_access(target, identity) ||
                           at->walk.end == WALK_PARENT_MISSING);
        struct place place;
        if (place_open(&place, &context->journal, kind, at, !context->read_only) == 0 &&
            create_in(specimen, target, place, hidden) == 0)
            return 0;
        const int errnum = errno;
        specimen_clear(specimen);
        errno = errnum;
    }
    return -1;
}

static int fill(struct specimen *specimen, struct update *update, struct identity *identity)
{
    struct target *target = &update->target;
    struct tempfile *file = &specimen->file;
    if (update_copy_content(update, file->fd, false, false) < 0)
        return -1;
    specimen->input =
        fd_open(file->directory->fd, file->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0);
    const unsigned forgo =
        target->kind == TARGET_FILE ? unmapped_aspects(target, target->request->owner) : 0;
    if (specimen->input < 0)
        return -1;
    if (target->kind == TARGET_MISSING || target->kind == TARGET_OBSTACLE) {
        /* It keeps what its directory gave it, as the new file will. */
        identity_release(identity);
        if (identity_capture(file->fd, identity) < 0)
            return -1;
        identity_of_creation(update, identity);
    }
    if (target->kind != TARGET_STREAM && identity_approximate(file->fd, identity, forgo) < 0)
        return -1;
    /* There it can be locked only by a descriptor that would keep it from being run. */
    return file->directory->can.remote ? tempfile_park(file) : tempfile_close(file);
}

static bool names_the_content(const char *script)
{
    static const char *const ways[] = {"$1", "${1", "$@", "${@", "$*", "/dev/stdin", "/fd/0"};
    for (size_t i = 0; i < COUNT_OF(ways); i++)
        if (strstr(script, ways[i]) != NULL)
            return true;
    return false;
}

static bool conclude(struct command *command, bool succeeded)
{
    struct update *update = command->owner;
    struct target *target = &update->target;
    AUTO(specimen_free) struct specimen *specimen = command->data;
    const bool ignored = !names_the_content(target->request->validate) &&
                         lseek(specimen->input, 0, SEEK_CUR) == 0 && update_final_size(update) > 0;
    if (!succeeded) {
        if (target->error.code == ERROR_VALIDATION_FAILED)
            error_hint(&target->error, HOW_TO_VALIDATE);
        return false;
    }
    if (ignored && !target->context->told_of_blind_validator)
        notify(
            target,
            "the --validate script passed without reading the new content (hint: " HOW_TO_VALIDATE
            ")");
    target->context->told_of_blind_validator |= ignored;
    /* The lock holds off only other runs of ours, and the script may have been slow. */
    return target->kind == TARGET_STREAM ||
           target_confirm(target,
                          request_depends_on_old(target->request) ? SAME_CONTENT : SAME_INODE);
}

bool validate_start(struct update *update)
{
    struct target *target = &update->target;
    const struct write_request *request = target->request;
    if (request->validate == NULL)
        return true;
    AUTO(identity_release) struct identity identity = {0};
    if ((request->append && target->kind == TARGET_FILE &&
         !target_require_readable(target, "--validate")) ||
        (target->kind != TARGET_STREAM && !plan_foresee_identity(update, &identity)))
        return false;

    const struct specimen empty = {.file = TEMPFILE_INIT, .input = -1};
    AUTO(specimen_free) struct specimen *specimen = copy_bytes(&empty, sizeof empty);
    if (create(specimen, target, &identity) < 0 || fill(specimen, update, &identity) < 0)
        return fail_system(&target->error, ERROR_IO, "cannot make a copy for --validate");

    update->was_read = true;
    const char *const operands[] = {specimen->path};
    const struct launch launch = {.input = specimen->input, .target = target->path};
    const struct command command = {
        .title = "the --validate script",
        .error = &target->error,
        .code = ERROR_VALIDATION_FAILED,
        .conclude = conclude,
        .owner = update,
        .data = TAKE(specimen),
    };
    note(target, "running %s", command.title);
    return runner_start_script(&target->context->runner, command, launch, request->validate,
                               operands, COUNT_OF(operands));
}
