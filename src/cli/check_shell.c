#include "cli/check_shell.h"

#include "base/text.h"
#include "check/settle.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static bool is_harmless(const char *word)
{
    static const char harmless[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:=@_";
    return word[strspn(word, harmless)] == '\0';
}

static bool is_printable(const char *word)
{
    AUTO_FREE char *printable = text_escape(word);
    return strcmp(printable, word) == 0;
}

static void append_printable(char **line, const char *word)
{
    text_append(line, "'");
    /* A backslash too goes outside the quotes, since fish gives it a meaning inside. */
    for (; *word != '\0'; word++)
        text_append(line, *word == '\'' || *word == '\\' ? "'\\%c'" : "%c", *word);
    text_append(line, "'");
}

static bool needs_escape(unsigned char byte)
{
    return byte < ' ' || byte > '~' || byte == '\'' || byte == '\\';
}

static void append_with_dollar_quotes(char **line, const char *word)
{
    text_append(line, "$'");
    for (const unsigned char *byte = (const unsigned char *)word; *byte != '\0'; byte++)
        text_append(line, needs_escape(*byte) ? "\\%03o" : "%c", *byte);
    text_append(line, "'");
}

/* Not every sh has $'...', and $(...) would lose a line end. */
static void append_with_printf(char **line, const char *word)
{
    AUTO_FREE char *run = NULL; /* of printable characters */
    for (size_t length = 0; *word != '\0'; word += length) {
        length = MAX(utf8_length(word), 1);
        AUTO_FREE char *character = text_format("%.*s", (int)length, word);
        if (is_printable(character)) {
            text_append(&run, "%s", character);
            continue;
        }
        if (run != NULL)
            append_printable(line, run);
        free(TAKE(run));
        for (size_t i = 0; i < length; i++)
            text_append(line, word[i] == '\n' ? "\"$newline\"" : "\"$(printf '\\%03o')\"",
                        (unsigned char)word[i]);
    }
    if (run != NULL)
        append_printable(line, run);
}

static char *command_line(const struct fix_command *command,
                          void (*append_unprintable)(char **line, const char *word))
{
    char *line = copy_string(command->words[0]);
    for (char *const *word = command->words + 1; *word != NULL; word++) {
        text_append(&line, " %s", is_harmless(*word) ? *word : "");
        if (!is_harmless(*word))
            (is_printable(*word) ? append_printable : append_unprintable)(&line, *word);
    }
    return line;
}

char *command_for_terminal(const struct fix_command *command)
{
    return command_line(command, append_with_dollar_quotes);
}

PRINTF_LIKE(2, 3) static void print_comment(FILE *stream, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = text_vformat(format, arguments);
    va_end(arguments);
    AUTO_FREE char *line = text_escape(text);
    (void)fprintf(stream, "# %s\n", line);
}

static void print_change(FILE *stream, const struct overhauled *inode, const struct object *from,
                         const struct object *to)
{
    AUTO(fix_release) struct fix fix = {0};
    /* A script may be run long after the check, when any path may have been swapped. */
    fix_add_change(&fix, (struct address){inode->address.path, .swappable = true}, from, to);
    if (fix.count == 0)
        return;
    (void)fputc('\n', stream);
    print_comment(stream, "%s", inode->askers);
    if (inode->address.swappable)
        print_comment(stream,
                      "Not only root can change this path: be sure that it has not been swapped.");
    for (size_t i = 0; i < fix.count; i++) {
        AUTO_FREE char *line = command_line(&fix.commands[i], append_with_printf);
        (void)fprintf(stream, "%s\n", line);
    }
}

/*
 * A directory after the first pass: without the bits that its group and others lose, and with the
 * owner's new bits if they are to enter it. An empty mask would turn its ACL off.
 */
static struct object first_pass(const struct overhauled *inode)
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
    settle_mode(&object, mode);
    return object;
}

static void print_first_pass(FILE *stream, const struct overhauled *inode)
{
    AUTO(object_release) struct object halfway = first_pass(inode);
    if (!inode->in_conflict)
        print_change(stream, inode, &inode->found, &halfway);
}

static void print_rest(FILE *stream, const struct overhauled *inode)
{
    if (inode->in_conflict) {
        (void)fputc('\n', stream);
        print_comment(stream,
                      "CONFLICT: %s is left alone. No change was found that meets all of: %s",
                      inode->address.path, inode->askers);
        return;
    }
    AUTO(object_release) struct object halfway = first_pass(inode);
    print_change(stream, inode, &halfway, &inode->wanted);
}

static void warn_of_openings(FILE *stream, const struct overhaul *overhaul)
{
    bool conflict = false;
    bool opens = false;
    for (size_t i = 0; i < overhaul->inode_count; i++) {
        const struct overhauled *inode = overhaul->inodes[i];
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
 * Whoever is given a directory can swap what lies below it, so that is changed first. Before that,
 * a pass from the top down closes directories, which the files below may rely on. It also lets an
 * owner into their own: that gives nothing they could not take, and they need it to run the rest.
 */
static void print_inodes(FILE *stream, const struct overhaul *overhaul)
{
    const size_t count = overhaul->inode_count;
    if (count == 0)
        return;
    AUTO_FREE struct place *places = resize(NULL, count, sizeof *places);
    for (size_t i = 0; i < count; i++)
        places[i] = (struct place){depth_of(overhaul->inodes[i]->address.path), i};
    qsort(places, count, sizeof *places, deepest_first);
    for (size_t i = count; i > 0; i--)
        print_first_pass(stream, overhaul->inodes[places[i - 1].index]);
    for (size_t i = 0; i < count; i++)
        print_rest(stream, overhaul->inodes[places[i].index]);
}

static bool needs_newline(const struct overhaul *overhaul)
{
    for (size_t i = 0; i < overhaul->inode_count; i++)
        if (strchr(overhaul->inodes[i]->address.path, '\n') != NULL)
            return true;
    return false;
}

void check_script_print(FILE *stream, const struct overhaul *overhaul, bool cut_short)
{
    (void)fputs(
        "#!/bin/sh\n"
        "# Made by safewrite checkperm for the files as they were. Read it, then run it as root.\n"
        "set -eu\n",
        stream);
    if (cut_short) {
        print_comment(stream, "UNMET: not all paths could be read, so nothing is changed.");
        return;
    }
    warn_of_openings(stream, overhaul);
    if (needs_newline(overhaul))
        (void)fputs("newline='\n'\n", stream);
    print_inodes(stream, overhaul);
    if (overhaul->leftover_count > 0)
        (void)fputc('\n', stream);
    for (size_t i = 0; i < overhaul->leftover_count; i++)
        print_comment(stream, "UNMET: %s", overhaul->leftovers[i]);
}
