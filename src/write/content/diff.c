#include "write/content/diff.h"

#include "base/fd.h"
#include "base/text.h"
#include "fs/copy.h"
#include "write/permission.h"
#include "write/plan.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* patch and git refuse a link, an absolute path, and . or .. on the way. */
static char *path_for_patch(const struct target *target)
{
    const char *real = target->at.walk.target.path;
    if (real == NULL || target->descriptor >= 0)
        return copy_string(target->path);
    AUTO_FREE char *here = target->context->root == NULL ? getcwd(NULL, 0) : copy_string("/");
    const char *below = here != NULL ? path_below(here, real) : NULL;
    return copy_string(below != NULL ? below + 1 : real);
}

/* patch takes a name up to a tab, or in C's quotes. */
static char *label_of(const char *path)
{
    char *quoted = copy_string("\"");
    bool plain = path[0] != ' ' && path[strlen(path) - 1] != ' ';
    for (const unsigned char *c = (const unsigned char *)path; *c != '\0'; c++) {
        const bool special = *c < ' ' || *c == '"' || *c == '\\' || *c == 0x7f;
        plain &= !special;
        if (special)
            text_append(&quoted, "\\%03o", *c);
        else
            text_append(&quoted, "%c", *c);
    }
    text_append(&quoted, "\"");
    if (!plain)
        return quoted;
    free(quoted);
    return text_format("%s%s", path, strchr(path, ' ') != NULL ? "\t" : "");
}

/* patch passes over lines that it does not know. */
static void describe_attributes(struct update *update)
{
    struct target *target = &update->target;
    AUTO_FREE char *name = text_escape(target->path);
    AUTO_FREE char *text = NULL;
    const struct attributes old = attributes_of(target_node(target));
    const struct attributes new = target_attributes(target, old);
    if (target->kind != TARGET_FILE && update_final_size(update) == 0)
        text_append(&text, "# %s: new empty file\n", name);
    if (target->kind == TARGET_FILE && old.mode != new.mode)
        text_append(&text, "# %s: mode %04o -> %04o\n", name, old.mode, new.mode);
    if (target->kind == TARGET_FILE && (old.uid != new.uid || old.gid != new.gid))
        text_append(&text, "# %s: owner %u:%u -> %u:%u\n", name, old.uid, old.gid, new.uid,
                    new.gid);
    if (text != NULL)
        bytes_add(&update->report.diff, text, strlen(text));
}

static void describe_name(struct update *update)
{
    const struct target *target = &update->target;
    const struct write_request *request = target->request;
    const mode_t mode = target_node(target)->mode;
    AUTO_FREE char *old =
        target_is_link(target) ? link_read(target->at.directory->fd, target->at.walk.name) : NULL;
    AUTO_FREE char *line = text_format("# %s: ", target->path);
    if (target->kind != TARGET_MISSING)
        text_append(&line, "%s%s%s", node_type_text(mode), old != NULL ? " to " : "",
                    old != NULL ? old : "");
    if (request_removes(request))
        text_append(&line, " removed");
    else
        text_append(&line, "%s %s%s", target->kind != TARGET_MISSING ? " ->" : "new",
                    request->link != NULL ? "symbolic link to " : "directory",
                    request->link != NULL ? request->link : "");
    AUTO_FREE char *escaped = text_escape(line);
    bytes_add(&update->report.diff, escaped, strlen(escaped));
    bytes_add(&update->report.diff, "\n", 1);
}

static bool take_output(struct command *command, bool *ended)
{
    struct update *update = command->owner;
    char buffer[BUFSIZ];
    const ssize_t count = fd_read_some(command->output, buffer, sizeof buffer);
    if (count < 0)
        return fail_errno(&update->target.error, ERROR_IO, "cannot read the diff");
    *ended = count == 0;
    bytes_add(&update->report.diff, buffer, (size_t)count);
    return true;
}

static bool finish(struct command *command, bool succeeded)
{
    if (!succeeded && command->error->errnum == ENOENT)
        error_hint(command->error, "--diff needs the diff program, which is not installed");
    return succeeded;
}

/* Under --append the whole new content is nowhere yet. */
static int open_new_content(struct update *update, struct tempfile *whole)
{
    struct target *target = &update->target;
    if (!target->request->append || target->kind != TARGET_FILE)
        return stage_reader(update_content(update));
    for (enum place_kind kind = PLACE_BESIDE; kind <= PLACE_MEMORY; kind++) {
        struct place place;
        if (place_open_for_content(&place, &target->context->journal, kind, &target->at, false) ==
                0 &&
            place_create(&place, whole, temp_name("", ROLE_JOURNAL), TEMP_NAME_NEVER, 0) == 0)
            return update_copy_content(update, whole->fd, false, false) < 0 ? -1 : whole->hold;
    }
    return -1;
}

bool diff_start(struct update *update)
{
    struct target *target = &update->target;
    update->report.diff.size = 0;
    if (!target->request->diff || update->input.identical)
        return true;
    const bool has_old = target->kind == TARGET_FILE;
    if (has_old && !permission_check_readable(target, "--diff"))
        return false;

    const bool has_new = target->request->change == CHANGE_CONTENT;
    if (has_new)
        describe_attributes(update);
    else
        describe_name(update);
    if (!has_old && !has_new)
        return true;

    AUTO(tempfile_discard) struct tempfile whole = TEMPFILE_INIT;
    const int new = has_new                                 ? open_new_content(update, &whole)
                    : tempfile_create_in_memory(&whole) < 0 ? -1
                                                            : whole.hold;
    AUTO_CLOSE int old = has_old ? walk_open(&target->at.walk, O_RDONLY | O_NONBLOCK) : -1;
    /* Not the stage's own descriptor, which carries a lock. */
    AUTO_CLOSE int reader = new < 0 ? -1 : fd_open(AT_FDCWD, fd_path(new).text, O_RDONLY, 0);
    if (reader < 0 || (has_old && old < 0)) {
        const bool lacks_proc = new >= 0 && reader < 0 && errno == ENOENT;
        (void)fail_system(&target->error, ERROR_IO, "cannot open the two versions for --diff");
        if (lacks_proc)
            error_hint(&target->error, "--diff needs /proc to be mounted");
        return false;
    }

    AUTO_FREE char *name = path_for_patch(target);
    AUTO_FREE char *label = label_of(name);
    char nothing[] = "/dev/null";
    struct fd_path path = fd_path(reader);
    char words[][sizeof "diff"] = {"diff", "-u", "-L", "-"};
    char *const arguments[] = {words[0], words[1],
                               words[2], has_old ? label : nothing,
                               words[2], has_new ? label : nothing,
                               words[3], path.text,
                               NULL};
    const struct command command = {
        .title = "diff",
        .error = &target->error,
        .code = ERROR_IO,
        .highest_success = 1,
        .take_output = take_output,
        .finish = finish,
        .owner = update,
    };
    return runner_start(&target->context->runner, command,
                        (struct launch){arguments, old, reader, NULL});
}
