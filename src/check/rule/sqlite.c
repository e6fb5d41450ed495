#include "check/rule/rules.h"

#include "base/fd.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

enum {
    JOURNAL,
    WAL,
    SHM
};
static const char *const suffixes[SQLITE_SIDE_FILES] = {"-journal", "-wal", "-shm"};

enum {
    LONGEST_PATH = 512 /* SQLite's own limit, which the journal's path must meet too */
};

void may_reach_database(const struct subject *subject, struct check_result *result)
{
    const struct user *user = subject->user;
    const struct protections none = {0};
    if (subject->cwd_walk != NULL) {
        may_reach(user, subject->cwd_walk, 0, &none, &result->verdict);
        if (subject->cwd_walk->end != WALK_FOUND)
            result_note_hidden(result, subject->cwd_walk);
    }
    may_reach(user, subject->walk, subject->steps_allowed, &none, &result->verdict);
}

/* Leaves `file` without a path if there is no such file. */
static int find_side_file(const struct subject *subject, const char *suffix, struct object *file)
{
    const struct walk *walk = subject->walk;
    AUTO_FREE char *name = text_format("%s%s", walk->name, suffix);
    AUTO_CLOSE int fd = fd_open(walk->directory_fd, name, O_PATH | O_NOFOLLOW, 0);
    if (fd < 0)
        return errno == ENOENT ? 0 : -1;
    if (object_describe(fd, walk_directory(walk), true, file) < 0)
        return -1;
    file->path = text_format("%s%s", walk->target.path, suffix);
    overlay_apply(subject->overlay, file);
    return 0;
}

/* SQLite opens each of its files with O_RDWR | O_CREAT | O_NOFOLLOW. */
static void may_open_for_sqlite(const struct subject *subject, const struct object *file,
                                struct verdict *verdict)
{
    const struct user *user = subject->user;
    const mode_t mode = file->node.mode;
    if (!S_ISREG(mode)) {
        verdict_refuse(verdict, file, RULE_WRONG_TYPE, R_OK | W_OK,
                       S_ISDIR(mode)   ? EISDIR
                       : S_ISLNK(mode) ? ELOOP
                                       : EINVAL);
        return;
    }
    may_open_creating(user, walk_directory(subject->walk), file, subject->protections, verdict);
    may_open(user, file, R_OK | W_OK, false, verdict);
}

int may_use_database(const struct subject *subject, struct check_result *result)
{
    const struct user *user = subject->user;
    const struct walk *walk = subject->walk;
    const struct object *directory = walk_directory(walk);
    struct verdict *verdict = &result->verdict;
    if (walk->end == WALK_FOUND)
        may_open_for_sqlite(subject, &walk->target, verdict);
    if (walk->end == WALK_FOUND && !S_ISREG(walk->target.node.mode))
        return 0;
    if (strlen(walk->target.path) + strlen(suffixes[JOURNAL]) > LONGEST_PATH)
        return ENAMETOOLONG;

    const struct object absent[SQLITE_SIDE_FILES] = {0};
    struct object *files = result->side_files = copy_bytes(absent, sizeof absent);
    for (size_t i = 0; i < SQLITE_SIDE_FILES; i++) {
        if (find_side_file(subject, suffixes[i], &files[i]) < 0)
            return errno;
        if (files[i].path != NULL)
            may_open_for_sqlite(subject, &files[i], verdict);
    }

    if (walk->end == WALK_FOUND && files[WAL].path != NULL && files[SHM].path != NULL)
        return 0;
    /* A transaction is committed by removing the journal, whoever made it. */
    if (files[JOURNAL].path != NULL)
        may_delete(user, directory, &files[JOURNAL], verdict);
    else
        may_create_and_delete(user, directory, verdict);
    return 0;
}
