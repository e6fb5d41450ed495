#include "check/check.h"

#include "base/fd.h"
#include "check/paths.h"
#include "recover/evidence.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_WALKS = 8
};

static bool found_removed(const struct walk *walk)
{
    return walk->end == WALK_FOUND && !walk->nameless && object_was_removed(&walk->target);
}

/*
 * Walks again if the target was removed during the walk, since another file may have been renamed
 * over it. After EACCES it walks again with ACLs, which are needed to explain the refusal.
 */
static struct walk walk_stable(const char *path, struct walk_options options)
{
    struct walk walk = walk_path(path, options);
    for (unsigned tries = 1; tries < MAX_WALKS; tries++) {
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
static struct walk walk_to_cwd(const struct walk *walk)
{
    const struct object *start = &walk->steps[0].object;
    struct walk cwd_walk =
        walk_path(start->path, (struct walk_options){.read_acls = true, .root = start->root});
    if (start->path[0] != '/' || !node_same(&cwd_walk.target.node, &start->node))
        cwd_walk.end = WALK_FAILED;
    fd_release(&cwd_walk.fd);
    fd_release(&cwd_walk.directory_fd);
    return cwd_walk;
}

static const struct walk nowhere = {.end = WALK_FAILED};

static struct subject subject_for(struct checker *checker, const struct check_request *request,
                                  const char *path, const struct walk *walk)
{
    return (struct subject){.path = path,
                            .request = request,
                            .user = &request->user,
                            .caller = &checker->caller,
                            .overlay = checker->overlay,
                            .protections = &checker->protections,
                            .walk = walk,
                            .entry = walk,
                            .is_rule = walk == &nowhere,
                            .serial = ++checker->paths_named};
}

static void check_one(struct checker *checker, struct selection *selection, const char *path)
{
    const struct check_request *request = selection->request;
    const struct root *root = request->user_cache->view.root;
    /* A slash at the end would make the walk follow a link there. */
    AUTO_FREE char *name = copy_string(path);
    for (char *end = strchr(name, '\0'); end > name + 1 && end[-1] == '/';)
        *--end = '\0';

    const bool read_acls = request_is_about_access(request) || checker->overlay != NULL;
    AUTO(walk_release)
    struct walk entry = walk_stable(name, (struct walk_options){true, read_acls, .root = root});
    AUTO(walk_release) struct walk followed = WALK_INIT;
    struct walk *walk = &entry;
    if (S_ISLNK(entry.target.node.mode) || strcmp(name, path) != 0) {
        followed = walk_stable(path, (struct walk_options){false, read_acls, .root = root});
        walk = &followed;
    }

    struct subject subject = subject_for(checker, request, path, walk);
    subject.entry = &entry;
    subject.is_unmatched_glob = selection->glob_unmatched;
    AUTO(walk_release) struct walk cwd_walk = WALK_INIT;
    if (path[0] != '/' && walk->step_count > 0 && request_starts_at_root(request)) {
        cwd_walk = walk_to_cwd(walk);
        subject.cwd_walk = &cwd_walk;
    }

    overlay_apply_walk(checker->overlay, &entry);
    overlay_apply_walk(checker->overlay, &followed);
    overlay_apply_walk(checker->overlay, &cwd_walk);

    const bool found = walk->end == WALK_FOUND;
    subject.needs_recovery = recovery_need_of(subject.caller, walk) == RECOVERY_NEEDED;
    const mode_t mode = walk->target.node.mode;
    if (!found ||
        selection_takes(selection, mode, (struct candidate){entry.name, entry.name, S_ISDIR(mode)}))
        report_subject(&checker->reporter, &subject);
    if (!found)
        selection_note_missing(selection, &checker->reporter, &subject);
    else if (request->recursive && S_ISDIR(mode))
        tree_check(&checker->reporter, selection, subject, walk);
    report_end_of_tree(&checker->reporter, &subject);
}

static void report_failure(struct checker *checker, const struct check_request *request,
                           const char *path, const char *name, int errnum)
{
    const struct subject subject = subject_for(checker, request, path, &nowhere);
    report_incomplete(&checker->reporter, &subject, name, errnum);
}

static void check_matches(struct checker *checker, struct selection *selection, const char *pattern,
                          const char *fallback)
{
    const struct check_request *request = selection->request;
    AUTO(matches_release)
    struct matches matches = glob_expand(request->user_cache->view.root, pattern);
    selection->glob_unmatched = matches.count == 0;
    /* A directory that cannot be listed must not pass for an empty one. */
    if (matches.errnum != 0)
        report_failure(checker, request, fallback, "glob", matches.errnum);
    else if (matches.count == 0)
        check_one(checker, selection, fallback);
    for (size_t i = 0; i < matches.count; i++)
        check_one(checker, selection, matches.paths[i]);
}

void check_paths(struct checker *checker, const struct check_request *request, const char *pattern,
                 const char *fallback)
{
    const struct viewpoint *view = &request->user_cache->view;
    if (request->user_cache->owners_lost != NULL) {
        const struct subject rule = subject_for(checker, request, fallback, &nowhere);
        report_owners_lost(&checker->reporter, &rule, request->user_cache->owners_lost);
    } else if (!viewpoint_has_ended(view)) {
        AUTO(selection_release) struct selection selection = selection_begin(request);
        if (pattern != NULL)
            check_matches(checker, &selection, pattern, fallback);
        else
            check_one(checker, &selection, fallback);
        const struct subject rule = subject_for(checker, request, fallback, &nowhere);
        selection_end(&selection, &checker->reporter, &rule);
    }
    /* A process that ended during the check may have lost its mounts, so the answers are void. */
    if (viewpoint_has_ended(view))
        report_failure(checker, request, fallback, "pid", ESRCH);
}

void check_nothing(struct checker *checker, const struct check_request *request, const char *name,
                   char *cause)
{
    const struct subject subject = subject_for(checker, request, name, &nowhere);
    report_nothing_checked(&checker->reporter, &subject, 0, cause);
}
