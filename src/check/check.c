#include "check/check.h"

#include "base/fd.h"
#include "check/tree.h"
#include "check/wildcards.h"
#include "journal/evidence.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_LOOKS = 8
};

static bool found_removed(const struct walk *walk)
{
    return walk->end == WALK_FOUND && !walk->nameless && object_was_removed(&walk->target);
}

/*
 * Walks again if the object went while it was examined, since another may have been renamed over
 * it, or if the caller was refused, since only the ACLs can say why.
 */
static struct walk look(const char *path, struct walk_options options)
{
    struct walk walk = walk_path(path, options);
    for (unsigned looks = 1; looks < MAX_LOOKS; looks++) {
        if (!found_removed(&walk) && (walk.errnum != EACCES || options.read_acls))
            return walk;
        walk_release(&walk);
        options.read_acls = true;
        walk = walk_path(path, options);
    }
    /* A removed directory can still be reached, as the current one. */
    if (found_removed(&walk) && S_ISDIR(walk.target.node.mode)) {
        walk.end = WALK_MISSING;
        walk.errnum = ENOENT;
    }
    return walk;
}

/* The walk from / to the directory in which `walk` starts; it fails if it does not get there. */
static struct walk approach_to(const struct walk *walk)
{
    const struct object *start = &walk->steps[0].object;
    struct walk approach = walk_path(start->path, (struct walk_options){.read_acls = true});
    if (start->path[0] != '/' || !node_same(&approach.target.node, &start->node))
        approach.end = WALK_FAILED;
    fd_release(&approach.fd);
    fd_release(&approach.directory_fd);
    return approach;
}

static struct subject subject_for(const struct checker *checker,
                                  const struct check_request *request, const char *path,
                                  const struct walk *walk)
{
    return (struct subject){.path = path,
                            .request = request,
                            .caller = &checker->caller,
                            .protections = &checker->protections,
                            .walk = walk,
                            .entry = walk};
}

void check_path(struct checker *checker, const struct check_request *request, const char *path)
{
    /* A slash at the end would make the walk follow a link there. */
    AUTO_FREE char *name = copy_string(path);
    for (char *end = strchr(name, '\0'); end > name + 1 && end[-1] == '/';)
        *--end = '\0';

    const bool read_acls = request_is_about_access(request);
    AUTO(walk_release) struct walk entry = look(name, (struct walk_options){true, read_acls, NULL});
    AUTO(walk_release) struct walk followed = WALK_INIT;
    struct walk *walk = &entry;
    if (S_ISLNK(entry.target.node.mode) || strcmp(name, path) != 0) {
        followed = look(path, (struct walk_options){false, read_acls, NULL});
        walk = &followed;
    }

    struct subject subject = subject_for(checker, request, path, walk);
    subject.entry = &entry;
    AUTO(walk_release) struct walk approach = WALK_INIT;
    if (path[0] != '/' && walk->step_count > 0 && request_starts_at_root(request)) {
        approach = approach_to(walk);
        subject.approach = &approach;
    }

    const bool found = walk->end == WALK_FOUND;
    subject.needs_recovery = recovery_is_needed(&checker->caller, walk);
    if (!found || !request->recursive ||
        tree_selects(request, walk->target.node.mode, entry.name, entry.name))
        report_subject(&checker->reporter, &subject);
    if (found && request->recursive && S_ISDIR(walk->target.node.mode))
        tree_check(&checker->reporter, subject, walk);
}

void check_glob(struct checker *checker, const struct check_request *request, const char *pattern,
                const char *fallback)
{
    AUTO(matches_release) struct matches matches = wildcards_expand(pattern);
    if (matches.errnum != 0) {
        /* A directory that cannot be listed must not pass for an empty one. */
        const struct walk nowhere = {.end = WALK_FAILED};
        const struct subject subject = subject_for(checker, request, fallback, &nowhere);
        report_incomplete(&checker->reporter, &subject, "glob", matches.errnum);
    } else if (matches.count == 0) {
        check_path(checker, request, fallback);
    }
    for (size_t i = 0; i < matches.count; i++)
        check_path(checker, request, matches.paths[i]);
}
