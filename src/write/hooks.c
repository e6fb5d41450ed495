#include "write/hooks.h"

#include "base/fd.h"
#include "base/text.h"
#include "write/command.h"
#include "write/litter.h"
#include "write/places.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

/* A script can use the copy only by its path, which may be too long, or closed to the caller. */
static bool create_reachable(struct job *job, const struct target *target, struct tempfile *copy,
                             char **path)
{
    const struct walk *walk = target->kind != TARGET_STREAM ? &target->walk : NULL;
    const struct temp_name name = validation_name(target->walk.name);
    AUTO(place_release) struct place place = PLACE_INIT;
    for (enum place_kind kind = PLACE_BESIDE; kind < PLACE_MEMORY; kind++) {
        const mode_t tolerated = kind == PLACE_BESIDE ? target_tolerated_rights(job, target) : 0;
        if (place_open(&place, kind, &job->caller, walk, !job->request->dry_run) < 0 ||
            place_create(&place, copy, name, TEMP_NAME_AT_ONCE, tolerated) < 0)
            continue;
        free(*path);
        *path = path_join(place.path, copy->name.text);
        if (node_is_named(copy->hold, AT_FDCWD, *path) > 0)
            return true;
    }
    return fail_system(job->error, ERROR_IO, "cannot make a copy for --validate");
}

bool hook_validate(struct job *job, const struct target *target, const struct stage *stage)
{
    const struct write_request *request = job->request;
    if (request->validate == NULL)
        return true;
    if (request->append && target->kind == TARGET_FILE &&
        !target_require_readable(job, target, "--validate"))
        return false;

    AUTO(tempfile_discard) struct tempfile copy = TEMPFILE_INIT;
    AUTO_FREE char *path = NULL;
    if (!create_reachable(job, target, &copy, &path))
        return false;
    AUTO_CLOSE int input = -1;
    if (stage_copy_whole(job, target, stage, copy.fd, false) == 0 && tempfile_close(&copy) == 0)
        input = fd_open(copy.directory, copy.name.text, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0);
    if (input < 0)
        return fail_system(job->error, ERROR_IO, "cannot make a copy for --validate");

    const struct command_role role = {"the --validate script", ERROR_VALIDATION_FAILED};
    return command_run_script(job, role, request->validate, path, input);
}

bool hook_verify(struct job *job)
{
    const struct write_request *request = job->request;
    const struct command_role role = {"the --verify script", ERROR_VERIFICATION_FAILED};
    return request->verify == NULL ||
           command_run_script(job, role, request->verify, request->path, -1);
}
