#include "write/content/source.h"

#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "fs/copy.h"

#include <string.h>

static bool take_nothing(struct update *update)
{
    update->input.stage.complete = true;
    return true;
}

static bool take_entry(struct update *update)
{
    struct target *target = &update->target;
    update->input.vouched = true;
    return stage_create(&update->input.stage, target, true) &&
           stage_take_bytes(&update->input.stage, target, &target->request->content) &&
           source_has_ended(update);
}

static const struct source source_none = {take_nothing, .needs_lock = true, .lasts_one_lock = true};
static const struct source source_entry = {take_entry, .needs_lock = true, .lasts_one_lock = true};

int source_descriptor(const struct write_request *request)
{
    if (request->input == INPUT_BATCH ||
        (request->input == INPUT_STDIN && request->change == CHANGE_CONTENT))
        return STDIN_FILENO;
    return request->input == INPUT_FILE ? fd_named(request->from) : -1;
}

const struct source *source_for(const struct write_request *request)
{
    static const struct source *const sources[] = {
        [INPUT_STDIN] = &source_stdin,   [INPUT_FILE] = &source_file,   [INPUT_EXEC] = &source_exec,
        [INPUT_FILTER] = &source_filter, [INPUT_BATCH] = &source_entry,
    };
    if (request->change != CHANGE_CONTENT)
        return &source_none;
    return request->input == INPUT_EXEC && request->existence == EXISTENCE_IF_MISSING
               ? &source_exec_if_missing
               : sources[request->input];
}

bool source_take_before_lock(struct update *update)
{
    return update->input.source->needs_lock || source_take_under_lock(update);
}

bool source_take_under_lock(struct update *update)
{
    if (update->input.stage.complete)
        return true;
    update->input.spoilt = !update->input.source->lasts_one_lock;
    return update->input.source->take(update);
}

bool source_may_have_read_target(const struct update *update)
{
    const struct write_request *request = update->target.request;
    if (request->recovery != RECOVERY_BEFORE_WRITE ||
        (update->input.source->needs_lock && request->input != INPUT_BATCH))
        return false;
    if (request->input == INPUT_EXEC)
        return update->input.stage.complete;
    const int fd = source_descriptor(request);
    struct stat facts;
    return RETRY(fd >= 0 ? fstat(fd, &facts) : stat(request->from, &facts)) == 0 &&
           (S_ISFIFO(facts.st_mode) || S_ISSOCK(facts.st_mode));
}

static char *why_empty(const struct update *update)
{
    const struct target *target = &update->target;
    if (update->input.blank)
        return copy_string(
            "the input is only a newline: that is what an unset variable looks like");
    if (target->request->input == INPUT_FILTER && target->kind == TARGET_MISSING) {
        AUTO_FREE char *why = target_explain_missing(target);
        return text_format("%s, and the command printed nothing for it", why);
    }
    return text_format("the input is empty: %s",
                       target->request->command != NULL && target->request->from == NULL
                           ? "the command exited 0, but printed nothing"
                       : update->input.vouched ? "the file that it comes from holds nothing"
                                               : "that is what a failed producer looks like");
}

static bool loses_nothing(struct update *update)
{
    const struct target *target = &update->target;
    const off_t size = update->input.stage.size;
    if (target->request->edit.kind != EDIT_NONE)
        return false;
    if (target->kind != TARGET_FILE)
        return update->input.source == &source_tree_file;
    if (target_node(target)->size != size)
        return false;
    /* A producer may have failed unseen, so even an empty file refuses a pipe's empty input. */
    if (size == 0)
        return update->input.vouched;
    /* The target is opened with its lock, and is checked again then. */
    return update->state < UPDATE_LOCKED ||
           content_equal(target->at.fd, stage_reader(&update->input.stage), size) > 0;
}

bool source_check_empty(struct update *update)
{
    struct target *target = &update->target;
    const struct write_request *request = target->request;
    if ((update->input.stage.size > 0 && !update->input.blank) || request->allow_empty ||
        request->append || loses_nothing(update))
        return true;

    AUTO_FREE char *why = why_empty(update);
    error_set(&target->error, ERROR_EMPTY_INPUT, 0, "%s", why);
    if (request->input == INPUT_FILTER && target_was_altered(target))
        error_hint(
            &target->error,
            "a filter reads stdin and prints the new content; leave out -i and the file name");
    else if (update->input.blank)
        error_hint(&target->error, "--allow-empty writes it as it is");
    else if (request->edit.kind == EDIT_LINE && request->edit.pattern == NULL)
        error_hint(&target->error, "to remove lines, give --line a pattern, and --allow-empty");
    else if (request->edit.kind != EDIT_NONE)
        error_hint(&target->error, "with --allow-empty, empty input removes the %s",
                   request->edit.kind == EDIT_LINE ? "lines that match" : "block");
    else if (request->input != INPUT_FILTER || target->kind != TARGET_MISSING)
        error_hint(&target->error, "--allow-empty writes it all the same");
    return false;
}

static bool check_digest(struct update *update)
{
    struct target *target = &update->target;
    struct digest actual;
    if (stage_digest(&update->input.stage, &actual) < 0)
        return fail_errno(&target->error, ERROR_IO, "cannot read the staged input");
    return digest_equal(&actual, &target->request->input_sha256) ||
           fail(&target->error, ERROR_INPUT_MISMATCH, 0,
                "the input does not match --input-sha256: its digest is %s", actual.hex);
}

/* Empty input is refused only after its diff, unless a filter has taken the old content away. */
static bool awaits_diff(const struct target *target)
{
    const struct write_request *request = target->request;
    return request->diff && request->edit.kind == EDIT_NONE &&
           (request->input != INPUT_FILTER || !target_was_altered(target));
}

/* A file or a filter that gives one newline means it. */
static bool is_blank(struct update *update)
{
    const enum input_kind input = update->target.request->input;
    const off_t size = update->input.stage.size;
    char text[sizeof BYTE_ORDER_MARK "\r\n"] = "";
    if (input == INPUT_FILTER || (input == INPUT_FILE && update->input.vouched) ||
        size >= (off_t)sizeof text ||
        fd_read_exactly(update->input.stage.file.hold, text, (size_t)size, 0) < 0)
        return false;
    const char *end =
        text + (text_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
    end += *end == '\r';
    return *end == '\n' && end + 1 == text + size;
}

bool source_has_ended(struct update *update)
{
    const struct write_request *request = update->target.request;
    update->input.size = update->input.stage.size;
    update->input.blank = is_blank(update);
    if ((!awaits_diff(&update->target) && !source_check_empty(update)) ||
        (digest_present(&request->input_sha256) && !check_digest(update)))
        return false;
    update->input.spoilt = false;
    return true;
}
