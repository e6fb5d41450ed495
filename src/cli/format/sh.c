/* One script, for any POSIX shell, that carries out the plan for the whole run. */
#include "cli/format/output.h"

#include "base/text.h"
#include "check/fix/solve.h"

#include <stdlib.h>
#include <string.h>

PRINTF_LIKE(2, 3) static void print_comment(FILE *stream, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = text_vformat(format, arguments);
    va_end(arguments);
    AUTO_FREE char *line = text_escape(text);
    (void)fprintf(stream, "# %s\n", line);
}

static void print_change(FILE *stream, const struct planned_inode *inode, const struct object *from,
                         const struct object *to)
{
    AUTO(fix_release) struct fix fix = {0};
    /* A script may be run long after the check, when any path may have been swapped. */
    fix_add_change(&fix, (struct operand){inode->operand.path, .swappable = true}, from, to);
    if (fix.count == 0)
        return;
    (void)fputc('\n', stream);
    print_comment(stream, "%s", inode->checks);
    if (inode->operand.swappable)
        print_comment(stream,
                      "Not only root can change this path: be sure that it has not been swapped.");
    for (size_t i = 0; i < fix.count; i++) {
        AUTO_FREE char *line = command_for_script(&fix.commands[i]);
        (void)fprintf(stream, "%s\n", line);
    }
}

/*
 * The state of a directory after the first pass. Its group and others have lost the bits that they
 * are to lose, unless that empties the mask, which would turn the ACL off. An owner who is to enter
 * it has gained their new bits.
 */
static struct object first_pass(const struct planned_inode *inode)
{
    struct object object = object_copy(&inode->found);
    const struct node *wanted = &inode->wanted.node;
    if (!S_ISDIR(wanted->mode))
        return object;
    mode_t mode = object.node.mode & (wanted->mode | ~(mode_t)(S_IRWXG | S_IRWXO));
    if (object.acl.count > 0 && !(mode & S_IRWXG) && (mode & S_IRWXO))
        mode |= object.node.mode & S_IRWXG;
    if (wanted->uid == object.node.uid && (wanted->mode & ~mode & S_IXUSR))
        mode |= wanted->mode & S_IRWXU;
    object_set_mode(&object, mode);
    return object;
}

static void warn_of_opened_directories(FILE *stream, const struct fix_plan *plan)
{
    bool conflict = false;
    bool opens = false;
    for (size_t i = 0; i < plan->inode_count; i++) {
        const struct planned_inode *inode = plan->inodes[i];
        const struct node *from = &inode->found.node;
        const struct node *to = &inode->wanted.node;
        conflict |= inode->in_conflict;
        opens |= !inode->in_conflict && S_ISDIR(to->mode) &&
                 ((to->mode & ~from->mode & (S_IXGRP | S_IXOTH)) || to->uid != from->uid ||
                  to->gid != from->gid || inode->wanted.acl.count > 0);
    }
    if (conflict && opens)
        print_comment(stream,
                      "WARNING: a directory that this script opens may be all that protects "
                      "a file that it leaves alone.");
}

struct place {
    size_t depth, index;
};

/* The path of a root ends in "/.". */
static size_t depth_of(const char *path)
{
    size_t depth = 0;
    for (; *path != '\0'; path++)
        depth += *path == '/' && path[1] != '\0' && strcmp(path, "/.") != 0;
    return depth;
}

static int deepest_first(const void *left, const void *right)
{
    const struct place *a = left;
    const struct place *b = right;
    if (a->depth != b->depth)
        return a->depth > b->depth ? -1 : 1;
    return a->index < b->index ? -1 : a->index > b->index;
}

/*
 * Changes go deepest first, because the new owner of a directory could swap what lies below it.
 * Before that, a pass from the top down closes directories, since the files below may rely on that.
 * It also lets an owner into their own directory, which they need in order to run the rest, and
 * could grant themselves anyway.
 */
static void print_inodes(FILE *stream, const struct fix_plan *plan)
{
    const size_t count = plan->inode_count;
    AUTO_FREE struct place *places = resize(NULL, count, sizeof *places);
    for (size_t i = 0; i < count; i++)
        places[i] = (struct place){depth_of(plan->inodes[i]->operand.path), i};
    qsort(places, count, sizeof *places, deepest_first);
    for (size_t i = count; i > 0; i--) {
        const struct planned_inode *inode = plan->inodes[places[i - 1].index];
        AUTO(object_release) struct object halfway = first_pass(inode);
        if (!inode->in_conflict)
            print_change(stream, inode, &inode->found, &halfway);
    }
    for (size_t i = 0; i < count; i++) {
        const struct planned_inode *inode = plan->inodes[places[i].index];
        AUTO(object_release) struct object halfway = first_pass(inode);
        if (!inode->in_conflict) {
            print_change(stream, inode, &halfway, &inode->wanted);
            continue;
        }
        (void)fputc('\n', stream);
        print_comment(stream,
                      "CONFLICT: %s is left alone. No change was found that meets all of: %s",
                      inode->operand.path, inode->checks);
    }
}

static bool needs_newline(const struct fix_plan *plan)
{
    for (size_t i = 0; i < plan->inode_count; i++)
        if (strchr(plan->inodes[i]->operand.path, '\n') != NULL)
            return true;
    return false;
}

static int print_script(struct output *output, struct run_summary summary)
{
    FILE *stream = output->stream;
    const struct fix_plan *plan = summary.plan;
    (void)fputs(
        "#!/bin/sh\n"
        "# Made by safewrite checkperm for the files as they were. Read it, then run it as root.\n"
        "set -eu\n",
        stream);
    if (summary.cut_short) {
        print_comment(stream, "UNMET: not all paths could be read, so nothing is changed.");
        return 0;
    }
    warn_of_opened_directories(stream, plan);
    if (needs_newline(plan))
        (void)fputs("newline='\n'\n", stream);
    print_inodes(stream, plan);
    if (plan->unmet_count > 0)
        (void)fputc('\n', stream);
    for (size_t i = 0; i < plan->unmet_count; i++)
        print_comment(stream, "UNMET: %s", plan->unmet[i]);
    return 0;
}

const struct formatter sh_formatter = {.end = print_script};
