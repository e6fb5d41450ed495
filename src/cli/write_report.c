#include "cli/write_report.h"

#include "base/json.h"
#include "base/text.h"

#include <errno.h>
#include <string.h>

void report_line(const char *path, const char *label, const char *text)
{
    AUTO_FREE char *line =
        text_format("%s%s%s%s", path != NULL ? path : "", path != NULL ? ": " : "", label, text);
    AUTO_FREE char *escaped = text_escape(line);
    (void)fprintf(stderr, "%s: %s\n", program_invocation_short_name, escaped);
}

static const char *state_of_target(const struct write_result *result)
{
    static const char *const aftermaths[] = {
        [AFTERMATH_UNTOUCHED] = "the target is unchanged",
        [AFTERMATH_ALTERED] = ("safewrite wrote nothing, but the command or some other program has "
                               "changed the target"),
        [AFTERMATH_ROLLED_BACK] = "the write was rolled back, and the target is unchanged",
        [AFTERMATH_CONTENT_BACK] = "the old content is back, but not the old owner or mode",
    };
    switch (result->error.code) {
    case ERROR_SYNC_FAILED:
        return "the content is in place, but not known to be on disk";
    case ERROR_NEEDS_RECOVERY:
        return "the target may hold a mix of old and new content";
    case ERROR_STREAM_FAILED:
        return "part of the input may have been written";
    case ERROR_TARGET_UNLINKED:
        return "the file that was written no longer has this name";
    case ERROR_TARGET_CHANGED:
        return "nothing was written";
    default:
        return aftermaths[result->aftermath];
    }
}

static char *describe_failure(const struct write_result *result, const char *state)
{
    const struct error *error = &result->error;
    return error->code == ERROR_USAGE ? copy_string(error->message)
                                      : text_format("%s; %s", error->message, state);
}

/* What a whole set has come to, if that is the same for every member; or NULL. */
static const char *state_of_set(const struct write_results *results)
{
    bool rolled_back = false;
    for (size_t i = 0; i < results->count; i++) {
        const struct write_result *result = &results->members[i];
        const enum exit_status status = error_exit_status(result->error.code);
        if (status == EXIT_DONE || status >= EXIT_NOT_DURABLE ||
            result->error.code == ERROR_TARGET_UNLINKED ||
            (result->aftermath != AFTERMATH_UNTOUCHED &&
             result->aftermath != AFTERMATH_ROLLED_BACK))
            return NULL;
        rolled_back |= result->aftermath == AFTERMATH_ROLLED_BACK;
    }
    return results->count == 1 ? NULL
           : rolled_back       ? "the write was rolled back, and every target is as it was"
                               : "nothing was written to any target";
}

static void report_prediction(const struct write_result *result)
{
    AUTO_FREE char *text = text_format("it would be %s", action_name(result->action));
    if (result->action == ACTION_LINKED)
        text_append(&text, " to %s", result->link);
    else if (result->choice.strategy != STRATEGY_AUTO && result->action != ACTION_REMOVED &&
             !result->is_directory)
        text_append(&text, " (%jd bytes, %s)", (intmax_t)result->bytes,
                    strategy_name(result->choice.strategy));
    if (result->choice.reason != REASON_NONE)
        text_append(&text, ": %s", reason_text(result->choice.reason));
    report_line(result->path, "dry run: ", text);
}

static void report_failure(const struct write_result *result, const char *state, bool nameless,
                           bool as_sponge)
{
    const struct error *error = &result->error;
    AUTO_FREE char *text = describe_failure(result, state);
    if (error->hint != NULL)
        text_append(&text, " (hint%s: %s)",
                    as_sponge && error->code != ERROR_USAGE ? ", for safewrite itself" : "",
                    error->hint);
    report_line(nameless || (error->code == ERROR_USAGE && error->hint != NULL) ? NULL
                                                                                : result->path,
                "", text);
}

void report_text(const struct write_invocation *invocation, const struct write_results *results)
{
    const struct write_output *output = &invocation->output;
    for (size_t i = 0; i < results->count; i++)
        if (results->members[i].diff.size > 0)
            (void)fwrite(results->members[i].diff.data, 1, results->members[i].diff.size, stdout);
    if ((fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE)
        report_line(NULL, "cannot print the diff: ", strerror(errno));

    const char *shared_state = state_of_set(results);
    bool told_shared = false;
    for (size_t i = 0; i < results->count; i++) {
        const struct write_result *result = &results->members[i];
        const enum error_code code = result->error.code;
        const bool shared = result->error_is_shared && results->count > 1;
        if (code == ERROR_NONE && invocation->order.dry_run && !output->quiet &&
            result->action != ACTION_RECOVERED &&
            !(output->diff && result->action == ACTION_UNCHANGED))
            report_prediction(result);
        if (code == ERROR_NONE || code == ERROR_INTERRUPTED || code == ERROR_ABORTED ||
            result->error_was_told || (shared && told_shared))
            continue;
        told_shared |= shared;
        const char *state =
            shared_state != NULL ? shared_state
            : shared && code != ERROR_SYNC_FAILED
                ? "the targets that are not named in another message are as they were"
                : state_of_target(result);
        report_failure(result, state, shared, output->as_sponge);
    }
}

static void json_file(struct json *json, const struct write_result *result)
{
    if (!result->has_file) {
        json_put_null(json, "file");
        return;
    }
    json_begin_object(json, "file");
    json_put_mode(json, "mode", result->file.mode);
    json_put_number(json, "uid", result->file.uid);
    json_put_number(json, "gid", result->file.gid);
    json_end_object(json);
}

static void json_warnings(struct json *json, const struct write_result *result)
{
    json_begin_array(json, "warnings");
    for (size_t i = 0; i < result->warnings.count; i++) {
        json_begin_object(json, NULL);
        json_put_string(json, "code", warning_name(result->warnings.items[i].code));
        json_put_string(json, "message", result->warnings.items[i].message);
        json_end_object(json);
    }
    json_end_array(json);
}

static void json_error(struct json *json, const struct write_result *result)
{
    const struct error *error = &result->error;
    if (error->code == ERROR_NONE) {
        json_put_null(json, "error");
        return;
    }
    AUTO_FREE char *message = describe_failure(result, state_of_target(result));
    json_begin_object(json, "error");
    json_put_string(json, "code", error_name(error->code));
    json_put_string(json, "errno", errno_name(error->errnum));
    json_put_string(json, "message", message);
    json_put_string(json, "hint", error->hint);
    if (error->code == ERROR_TARGET_MISMATCH)
        json_put_string(json, "current_sha256", result->current_sha256);
    if (error->exit_status != 0)
        json_put_number(json, "exit_status", error->exit_status);
    json_end_object(json);
}

/* A JSON string could hold a NUL, but few of its readers would. */
static void json_diff(struct json *json, const struct bytes *diff)
{
    AUTO_FREE char *text = resize(NULL, diff->size + 1, 1);
    for (size_t i = 0; i < diff->size; i++)
        text[i] = (char)(diff->data[i] != '\0' ? diff->data[i] : '?');
    text[diff->size] = '\0';
    json_put_path(json, "diff", text);
}

static void json_result(const struct write_invocation *invocation,
                        const struct write_result *result)
{
    const struct choice choice = result->choice;
    struct json *json = &(struct json){.stream = stdout};
    json_begin_object(json, NULL);
    json_put_number(json, "schema", 1);
    json_put_string(json, "status",
                    result->error.code != ERROR_NONE ? "error"
                    : result->warnings.count > 0     ? "warn"
                                                     : "ok");
    json_put_path(json, "path", result->path);
    if (result->resolved != NULL)
        json_put_path(json, "resolved", result->resolved);
    if (result->link != NULL)
        json_put_path(json, "link", result->link);
    if (result->is_directory)
        json_put_bool(json, "directory", true);
    json_put_string(json, "action", action_name(result->action));
    json_put_string(json, "strategy", strategy_name(choice.strategy));
    json_put_string(json, "reason",
                    choice.strategy == STRATEGY_INPLACE ? reason_name(choice.reason) : NULL);
    json_put_number(json, "bytes", result->bytes);
    json_put_bool(json, "durable", result->durable);
    json_file(json, result);
    if (result->backup != NULL)
        json_put_path(json, "backup", result->backup);
    if (result->sha256 != NULL)
        json_put_string(json, "sha256", result->sha256);
    if (invocation->output.diff)
        json_diff(json, &result->diff);
    if (invocation->order.dry_run)
        json_put_bool(json, "dry_run", true);
    json_warnings(json, result);
    json_error(json, result);
    json_end_object(json);
}

void report_json(const struct write_invocation *invocation, const struct write_results *results)
{
    for (size_t i = 0; i < results->count; i++)
        json_result(invocation, &results->members[i]);
}
