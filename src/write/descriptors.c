#include "write/descriptors.h"

#include "write/content/source.h"
#include "write/file_limit.h"
#include "write/mirror.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    SPARE = 24,     /* inherited ones, the record, a walk, state directories */
    PER_COMMAND = 5 /* its pipes and its stage */
};

static size_t directory_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash != NULL ? (size_t)(slash - path) + 1 : 0;
}

static int by_directory(const void *left, const void *right)
{
    const char *a = *(const char *const *)left;
    const char *b = *(const char *const *)right;
    const size_t a_length = directory_length(a);
    const size_t b_length = directory_length(b);
    return a_length != b_length ? (a_length > b_length) - (a_length < b_length)
                                : memcmp(a, b, a_length);
}

static size_t count_directories(const struct set *set)
{
    AUTO_FREE const char **paths = resize(NULL, set->count, sizeof *paths);
    for (size_t i = 0; i < set->count; i++)
        paths[i] = set->updates[i]->target.path;
    qsort(paths, set->count, sizeof *paths, by_directory);
    size_t count = 1;
    for (size_t i = 1; i < set->count; i++)
        count += by_directory(&paths[i - 1], &paths[i]) != 0;
    return MAX(count, set->trees.count); /* those that hold no file may have to be made */
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* --parents may have to make each directory on the way, and keeps it open. */
static size_t count_parents(const struct set *set)
{
    AUTO_FREE const char **paths = resize(NULL, set->count, sizeof *paths);
    size_t length = 0;
    for (size_t i = 0; i < set->count; i++)
        if (set->updates[i]->target.request->parents)
            paths[length++] = set->updates[i]->target.path;
    qsort(paths, length, sizeof *paths, by_text);
    size_t count = 0;
    for (size_t i = 0; i < length; i++) {
        size_t at = 0;
        while (i > 0 && paths[i][at] != '\0' && paths[i][at] == paths[i - 1][at])
            at++;
        for (; paths[i][at] != '\0'; at++)
            count += paths[i][at] == '/';
    }
    return count;
}

bool descriptors_suffice(struct set *set)
{
    if (!set->context->several)
        return true;
    const size_t directories = count_directories(set);
    const size_t parents = count_parents(set);
    size_t needed = SPARE + set->source_count + mirrors_count(set) + MAX(directories, parents) +
                    MIN(set->count, SYNC_BATCH) + PER_COMMAND * MIN(set->count, set->order->jobs);
    for (size_t i = 0; i < set->count; i++) {
        const struct update *update = set->updates[i];
        const bool parks = update->input.source->lasts_one_lock && stage_may_park(&update->target);
        const bool has_stage = update->target.request->change == CHANGE_CONTENT;
        needed += 1U + update->target.at.can.remote + (parks || !has_stage ? 0U : 2U);
    }
    const rlim_t limit = file_limit_raise(set->context);
    /* The true need shows once the file systems are known, so we get that far if we can. */
    const bool can_examine =
        set->updates[0]->state == UPDATE_NAMED && SPARE + set->source_count + directories <= limit;
    if (needed <= limit || can_examine)
        return true;
    error_set(&set->error, ERROR_TOO_MANY_FILES, EMFILE,
              "these %zu files need a limit of %zu open files, and the hard limit is %ju",
              set->count, needed, (uintmax_t)limit);
    error_hint(&set->error, "raise it with ulimit -n %zu, or write fewer files at a time", needed);
    return false;
}
