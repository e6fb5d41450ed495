#include "check/paths.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "base/thread.h"
#include "recover/evidence.h"
#include "recover/listing.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    OPEN_LEVELS = 6 /* deeper down, those above are closed, and opened again on the way back */
};

/* A path that grows and shrinks at its end. */
struct path_buffer {
    char *text;
    size_t size;
    size_t top_length; /* of the part that names the top of the tree, with its slash */
};

/* One entry of the batch that a directory's iterator holds. */
struct listed {
    const struct dirent64 *entry;
    bool wanted;
    struct node node; /* its mode is 0 unless it was prefetched */
};

struct level {
    struct dir *dir;
    struct listed *batch;
    size_t count, taken;
    size_t path_length; /* below the top, with its slash */
    bool has_evidence;  /* of a set of writes, which may have been interrupted */
    bool was_suspended;
};

/*
 * Spares a scan for denials most of its work. Most files pass whatever ACL they may have, and most
 * have the same mode and owner as their neighbours, so the answer is kept within a directory.
 */
struct pass_cache {
    struct cached_pass {
        struct node node;
        bool passes;
    } kinds[8];
    size_t count;
};

/* The walk is kept as if it had been made to the current entry, with a step for each level. */
struct tree {
    struct reporter *reporter;
    struct selection *selection;
    struct subject subject;
    struct walk walk;
    struct level *levels;
    size_t depth;
    struct path_buffer shown, absolute;
    int top_fd;
    dev_t top_device;
    bool about_access; /* so ACLs, mounts or capabilities matter, and each entry is opened */
    bool uses_cache;   /* unless `cache` shows that a file passes with any ACL */
    bool wants_links;
    struct pass_cache cache;
    struct thread_pool pool;
};

static struct path_buffer path_buffer_start(const char *top)
{
    char *text = path_join(top, "");
    return (struct path_buffer){text, strlen(text) + 1, strlen(text)};
}

/* Ends the path with `name`, after `kept` bytes below the top. */
static char *path_buffer_set(struct path_buffer *path, size_t kept, const char *name)
{
    const size_t start = path->top_length + kept;
    const size_t size = strlen(name) + 1;
    if (start + size > path->size) {
        path->size = 2 * (start + size);
        path->text = resize(path->text, path->size, 1);
    }
    if (kept > 0)
        path->text[start - 1] = '/';
    memcpy(path->text + start, name, size);
    return path->text;
}

static const char *relative_path(const struct tree *tree)
{
    return tree->shown.text + tree->shown.top_length;
}

static struct level *current_level(const struct tree *tree)
{
    return &tree->levels[tree->depth - 1];
}

/* Reports that the walk's target cannot be listed, unless it has vanished. */
static void report_unreadable(const struct tree *tree, int path_fd, int errnum)
{
    AUTO(acl_release) struct acl acl = acl_read(path_fd, ACL_ACCESS_ATTRIBUTE);
    struct walk walk = tree->walk;
    walk.target.acl = acl;
    struct subject subject = tree->subject;
    subject.walk = &walk;
    if (errnum != ENOENT)
        report_incomplete(tree->reporter, &subject, "recursive", errnum);
}

static void suspend(struct level *level)
{
    dir_suspend(level->dir);
    free(TAKE(level->batch));
    level->count = level->taken = 0;
    level->was_suspended = true;
}

/* Goes into the directory that is the walk's target. */
static void enter(struct tree *tree, int path_fd)
{
    struct walk *walk = &tree->walk;
    struct dir *dir = dir_from_fd(reopen_directory(path_fd));
    if (dir == NULL) {
        report_unreadable(tree, path_fd, errno);
        return;
    }
    if (tree->depth >= OPEN_LEVELS)
        suspend(&tree->levels[tree->depth - OPEN_LEVELS]);
    const size_t path_length = tree->depth > 0 ? strlen(relative_path(tree)) + 1 : 0;
    tree->levels = resize(tree->levels, ++tree->depth, sizeof *tree->levels);
    *current_level(tree) = (struct level){.dir = dir, .path_length = path_length};

    /* Steps beyond PATH_MAX keep only their name, or memory would grow as the square of depth. */
    struct object directory = walk->target;
    directory.acl = acl_copy(&directory.acl);
    directory.path = strlen(directory.path) < PATH_MAX ? copy_string(directory.path)
                                                       : path_join("...", walk->name);
    walk->steps = resize(walk->steps, walk->step_count + 1, sizeof *walk->steps);
    walk->steps[walk->step_count++] = (struct step){STEP_SEARCH, directory, false};

    tree->cache.count = 0;

    struct subject *subject = &tree->subject;
    AUTO(verdict_release) struct verdict verdict = {0};
    if (tree->about_access)
        may_reach(subject->user, walk, subject->steps_allowed, subject->protections, &verdict);
    if (verdict_allows(&verdict))
        subject->steps_allowed = walk->step_count;
}

/* Opens the current directory by name from the top. ".." is of no use if the child was moved. */
static int descend_from_top(const struct tree *tree)
{
    AUTO_FREE char *path =
        text_format("%.*s", (int)current_level(tree)->path_length, relative_path(tree));
    return fd_open_below(tree->top_fd, path, O_PATH | O_DIRECTORY);
}

/* Takes over `path_fd`, and goes on with the current listing if it is that of this directory. */
static bool resume_in(struct tree *tree, int path_fd)
{
    AUTO_CLOSE int fd = path_fd;
    struct node node;
    if (fd < 0 || node_of(fd, &node) < 0)
        return false;
    errno = ENOENT;
    return node_same(&node, &walk_directory(&tree->walk)->node) &&
           dir_resume(current_level(tree)->dir, reopen_directory(fd)) == 0;
}

/* Reports that the rest of the current directory cannot be listed, unless it has vanished. */
static void report_cut_short(struct tree *tree, int errnum)
{
    if (errnum == ENOENT || errnum == ENOTDIR)
        return;
    const size_t length = tree->shown.top_length + current_level(tree)->path_length;
    AUTO_FREE char *path = text_format("%.*s", (int)MAX(length - 1, 1), tree->shown.text);
    struct walk walk = tree->walk;
    walk.target = walk.steps[--walk.step_count].object;
    walk.end = WALK_FOUND;
    struct subject subject = tree->subject;
    subject.path = path;
    subject.walk = subject.entry = &walk;
    report_incomplete(tree->reporter, &subject, "recursive", errnum);
}

static void leave(struct tree *tree)
{
    struct walk *walk = &tree->walk;
    free(current_level(tree)->batch);
    AUTO(dir_release) struct dir *left = tree->levels[--tree->depth].dir;
    object_release(&walk->steps[--walk->step_count].object);
    tree->cache.count = 0;
    tree->subject.steps_allowed = MIN(tree->subject.steps_allowed, walk->step_count);

    if (tree->depth > 0 && current_level(tree)->dir->fd < 0 &&
        !resume_in(tree, fd_open(left->fd, "..", O_PATH, 0)) &&
        !resume_in(tree, descend_from_top(tree)))
        report_cut_short(tree, errno);
}

/* Whether the name alone leaves the entry a chance of being checked or entered. */
static bool is_wanted(struct tree *tree, const struct dirent64 *entry)
{
    const struct check_request *request = tree->subject.request;
    const char *name = entry->d_name;
    path_buffer_set(&tree->shown, current_level(tree)->path_length, name);
    const struct candidate candidate = {name, relative_path(tree), entry->d_type == DT_DIR};
    return (entry->d_type != DT_LNK || tree->wants_links) &&
           !patterns_match(&request->exclude, candidate) &&
           (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN || request->include.count == 0 ||
            patterns_match(&request->include, candidate));
}

static void report_leftover(struct tree *tree, const char *name, const struct walk *walk)
{
    path_buffer_set(&tree->shown, current_level(tree)->path_length, name);
    struct subject subject = tree->subject;
    subject.path = tree->shown.text;
    subject.walk = subject.entry = walk;
    if (!patterns_match(&subject.request->exclude,
                        (struct candidate){name, relative_path(tree), false}))
        report_interrupted(tree->reporter, &subject);
}

/* Evidence is reported by its file if that needs recovery, and otherwise by its own name. */
static void find_interrupted_writes(struct tree *tree)
{
    const int fd = tree->walk.directory_fd = current_level(tree)->dir->fd;
    const struct abilities can = abilities_of(walk_directory(&tree->walk));
    AUTO(leftovers_release) struct leftovers leftovers = {0};
    if (leftovers_list(fd, &can, false, &leftovers) < 0)
        report_cut_short(tree, errno);
    for (size_t i = 0, next; i < leftovers.count; i = next) {
        next = leftovers_next_file(&leftovers, i);
        const char *file = leftovers.items[i].file;
        AUTO(walk_release)
        struct walk walk = file != NULL ? walk_sibling(&tree->walk, file) : WALK_INIT;
        const enum recovery_need need =
            file != NULL ? recovery_need_of(tree->subject.caller, &walk) : RECOVERY_NOT_NEEDED;
        const bool is_told = need == RECOVERY_NEEDED && walk.end == WALK_FOUND;
        if (is_told)
            report_leftover(tree, file, &walk);
        for (size_t j = i; j < next && !is_told && need != RECOVERY_RUN_IS_LIVE; j++) {
            const struct leftover *item = &leftovers.items[j];
            if (!leftover_is_orphan(item, fd, &can))
                continue;
            AUTO(walk_release) struct walk own = walk_sibling(&tree->walk, item->name);
            report_leftover(tree, item->name, &own);
        }
    }
}

/* Runs on any thread. If statx(2) fails here, examine() repeats the call and reports the error. */
static void prefetch(void *context, size_t index)
{
    const struct level *level = context;
    struct listed *listed = &level->batch[index];
    if (listed->wanted && listed->entry->d_type != DT_DIR &&
        node_at(level->dir->fd, listed->entry->d_name, &listed->node) < 0)
        listed->node.mode = 0;
}

static void read_batch(struct tree *tree, struct level *level)
{
    enum {
        SMALLEST_ENTRY = offsetof(struct dirent64, d_name) + sizeof "x"
    };
    level->count = level->taken = 0;
    const int more = dir_fill(level->dir);
    if (more < 0)
        report_cut_short(tree, errno);
    if (more <= 0)
        return;
    struct dir ahead = *level->dir;
    level->batch = resize(level->batch, ahead.size / SMALLEST_ENTRY, sizeof *level->batch);
    for (const struct dirent64 *entry; (entry = dir_next_buffered(&ahead)) != NULL;) {
        level->batch[level->count++] = (struct listed){entry, .wanted = is_wanted(tree, entry)};
        level->has_evidence |= name_is_evidence(entry->d_name);
    }
    /* A level that was suspended once may be again, which throws away what was prefetched. */
    if ((!tree->about_access || tree->uses_cache) && !level->was_suspended)
        thread_pool_run(&tree->pool, level->count, prefetch, level);
}

/* The next entry of the current directory, or NULL. */
static const struct listed *next_entry(struct tree *tree)
{
    struct level *level = current_level(tree);
    if (level->taken == level->count)
        read_batch(tree, level);
    return dir_next_buffered(level->dir) != NULL ? &level->batch[level->taken++] : NULL;
}

/* A statx(2) by name is enough for a type, owner or mode. An ACL or a listing needs an open. */
static int examine(struct tree *tree, const struct listed *listed)
{
    struct walk *walk = &tree->walk;
    struct node *node = &walk->target.node;
    if (!tree->about_access && listed->entry->d_type != DT_DIR) {
        *node = listed->node;
        if (node->mode == 0 && node_at(walk->directory_fd, walk->name, node) < 0)
            return -1;
        walk->target.root = walk_directory(walk)->root;
        if (!node_crosses_mount(node, &walk_directory(walk)->node))
            walk->target.mount = walk_directory(walk)->mount;
        if (!S_ISDIR(node->mode))
            return 0;
    }
    walk->fd = fd_open(walk->directory_fd, walk->name, O_PATH | O_NOFOLLOW, 0);
    if (walk->fd < 0)
        return -1;
    if (object_describe(walk->fd, walk_directory(walk), tree->about_access, &walk->target) < 0)
        return -1;
    overlay_apply(tree->subject.overlay, &walk->target);
    return 0;
}

/* Checks the entry that is the walk's target, and goes into it. */
static void check_entry(struct tree *tree, const struct dirent64 *entry)
{
    const struct check_request *request = tree->subject.request;
    const struct node *node = &tree->walk.target.node;
    const struct candidate candidate = {entry->d_name, relative_path(tree), S_ISDIR(node->mode)};
    tree->subject.is_link_in_tree = S_ISLNK(node->mode);
    if ((S_ISLNK(node->mode) && !tree->wants_links) ||
        (S_ISDIR(node->mode) && entry->d_type != DT_DIR &&
         patterns_match(&request->exclude, candidate)))
        return;
    if (selection_takes(tree->selection, node->mode, candidate))
        report_subject(tree->reporter, &tree->subject);
    if (S_ISDIR(node->mode) && (!request->one_file_system || node->device == tree->top_device))
        enter(tree, tree->walk.fd);
}

/*
 * An ACL can nearly always take a need away, `sqlite` depends on the file's name, and capabilities
 * are not prefetched.
 */
static bool cache_applies(const struct subject *top)
{
    const struct check_request *request = top->request;
    return top->overlay == NULL && request_is_about_access(request) &&
           !request_asks(request, ASK_NEED) && !request_asks(request, ASK_NO_CAPABILITIES) &&
           !request_names_need(request, NEED_SQLITE);
}

static bool is_same_kind(const struct node *a, const struct node *b)
{
    return a->mode == b->mode && a->uid == b->uid && a->gid == b->gid &&
           (a->links > 1) == (b->links > 1) && a->immutable == b->immutable &&
           a->append_only == b->append_only;
}

/*
 * Evaluates a stand-in whose ACL and content are unreadable. An answer that depends on either is
 * then uncertain, so a pass holds for every file of this kind.
 */
static bool passes_unread(struct subject subject, const struct node *node)
{
    struct walk walk = *subject.walk;
    char *path = walk.target.path;
    walk.target = *walk_directory(&walk);
    walk.target.path = path;
    walk.target.node = *node;
    walk.target.acl = (struct acl){.unreadable = true};
    walk.end = WALK_FOUND;
    walk.errnum = 0;
    walk.fd = -1;
    subject.walk = subject.entry = &walk;
    return subject_passes(&subject);
}

/* Whether the prefetched entry passes, whatever its ACL and content are. */
static bool is_known_to_pass(struct tree *tree, const struct node *node)
{
    struct pass_cache *cache = &tree->cache;
    if (!S_ISREG(node->mode) || node->mount_id == 0 ||
        node->mount_id != walk_directory(&tree->walk)->node.mount_id)
        return false;
    for (size_t i = 0; i < MIN(cache->count, COUNT_OF(cache->kinds)); i++)
        if (is_same_kind(&cache->kinds[i].node, node))
            return cache->kinds[i].passes;
    struct cached_pass *kind = &cache->kinds[cache->count++ % COUNT_OF(cache->kinds)];
    *kind = (struct cached_pass){*node, passes_unread(tree->subject, node)};
    return kind->passes;
}

static void visit(struct tree *tree, const struct listed *listed)
{
    const struct level *level = current_level(tree);
    struct walk *walk = &tree->walk;
    const char *name = listed->entry->d_name;
    tree->subject.path = path_buffer_set(&tree->shown, level->path_length, name);
    walk->directory_fd = level->dir->fd;
    *(char *)mempcpy(walk->name, name, strnlen(name, NAME_MAX)) = '\0';
    walk->target =
        (struct object){.path = path_buffer_set(&tree->absolute, level->path_length, name)};
    if (tree->uses_cache && is_known_to_pass(tree, &listed->node)) {
        if (selection_takes(tree->selection, listed->node.mode,
                            (struct candidate){name, relative_path(tree), false}))
            report_passed(tree->reporter, tree->subject.request);
        return;
    }
    walk->errnum = examine(tree, listed) < 0 ? errno : 0;
    walk->end = walk->errnum == 0 ? WALK_FOUND : WALK_FAILED;

    if (walk->end == WALK_FOUND)
        check_entry(tree, listed->entry);
    else if (walk->errnum != ENOENT)
        report_incomplete(tree->reporter, &tree->subject, "recursive", walk->errnum);
    acl_release(&walk->target.acl);
    fd_release(&walk->fd);
}

void tree_check(struct reporter *reporter, struct selection *selection, struct subject top,
                struct walk *walk)
{
    struct tree tree = {
        .reporter = reporter,
        .selection = selection,
        .subject = top,
        .walk = *walk,
        .shown = path_buffer_start(top.path),
        .absolute = path_buffer_start(walk->target.path),
        .top_fd = walk->fd,
        .top_device = walk->target.node.device,
        .about_access = request_is_about_access(top.request) ||
                        request_asks(top.request, ASK_NO_CAPABILITIES) || top.overlay != NULL,
        .uses_cache = !reporter->show_all && cache_applies(&top),
        .wants_links = request_asks(top.request, ASK_ABSENT),
    };
    tree.subject.top = top.path;
    tree.subject.top_step = walk->step_count;
    tree.subject.walk = tree.subject.entry = &tree.walk;
    tree.walk.fd = -1;
    tree.walk.wants_directory = tree.walk.nameless = false;

    enter(&tree, tree.top_fd);
    while (tree.depth > 0) {
        const struct listed *listed = next_entry(&tree);
        if (listed == NULL && current_level(&tree)->has_evidence)
            find_interrupted_writes(&tree);
        if (listed == NULL)
            leave(&tree);
        else if (listed->wanted)
            visit(&tree, listed);
    }

    thread_pool_release(&tree.pool);
    walk->steps = tree.walk.steps; /* the same steps, though they may have moved */
    free(tree.levels);
    free(tree.shown.text);
    free(tree.absolute.text);
}
