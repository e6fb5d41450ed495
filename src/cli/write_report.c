#include "cli/write_report.h"

#include "base/json.h"
#include "base/text.h"

#include <errno.h>

void report_line(const char *path, const char *label, const char *text)
{
    AUTO_FREE char *line =
        text_format("%s%s%s%s", path != NULL ? path : "", path != NULL ? ": " : "", label, text);
    AUTO_FREE char *escaped = text_escape(line);
    (void)fprintf(stderr, "%s: %s\n", program_invocation_short_name, escaped);
}

static const char *state_of_target(const struct write_result *result)
{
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
        return result->rolled_back ? "the write was rolled back, and the target is unchanged"
                                   : "the target is unchanged";
    }
}

static char *describe_failure(const struct write_result *result)
{
    const struct error *error = &result->error;
    return error->code == ERROR_USAGE
               ? copy_string(error->message)
               : text_format("%s; %s", error->message, state_of_target(result));
}

static void report_prediction(const struct write_request *request,
                              const struct write_result *result)
{
    AUTO_FREE char *text = text_format("it would be %s", action_name(result->action));
    if (result->choice.strategy != STRATEGY_AUTO)
        text_append(&text, " (%jd bytes, %s)", (intmax_t)result->bytes,
                    strategy_name(result->choice.strategy));
    if (result->choice.reason != REASON_NONE)
        text_append(&text, ": %s", reason_text(result->choice.reason));
    report_line(request->path, "dry run: ", text);
}

void report_text(const struct write_request *request, const struct write_result *result,
                 const struct write_output *output)
{
    const struct error *error = &result->error;
    if (error->code == ERROR_NONE && request->dry_run && !output->quiet)
        report_prediction(request, result);
    if (error->code == ERROR_NONE || error->code == ERROR_INTERRUPTED)
        return;

    AUTO_FREE char *text = describe_failure(result);
    if (error->hint != NULL)
        text_append(&text, " (hint%s: %s)",
                    output->as_sponge && error->code != ERROR_USAGE ? ", for safewrite itself" : "",
                    error->hint);
    report_line(error->code == ERROR_USAGE && error->hint != NULL ? NULL : request->path, "", text);
}

static void json_file(struct json *json, const struct write_result *result)
{
    if (!result->has_file) {
        json_null(json, "file");
        return;
    }
    json_begin_object(json, "file");
    json_mode(json, "mode", result->file.mode);
    json_number(json, "uid", result->file.uid);
    json_number(json, "gid", result->file.gid);
    json_end_object(json);
}

static void json_warnings(struct json *json, const struct write_result *result)
{
    json_begin_array(json, "warnings");
    for (size_t i = 0; i < result->warning_count; i++) {
        json_begin_object(json, NULL);
        json_string(json, "code", warning_name(result->warnings[i].code));
        json_string(json, "message", result->warnings[i].message);
        json_end_object(json);
    }
    json_end_array(json);
}

static void json_error(struct json *json, const struct write_result *result)
{
    const struct error *error = &result->error;
    if (error->code == ERROR_NONE) {
        json_null(json, "error");
        return;
    }
    AUTO_FREE char *message = describe_failure(result);
    json_begin_object(json, "error");
    json_string(json, "code", error_name(error->code));
    json_string(json, "errno", errno_name(error->errnum));
    json_string(json, "message", message);
    json_string(json, "hint", error->hint);
    if (error->code == ERROR_TARGET_MISMATCH)
        json_string(json, "current_sha256", result->current_sha256.hex);
    if (result->exit_status != 0)
        json_number(json, "exit_status", result->exit_status);
    json_end_object(json);
}

void report_json(const struct write_request *request, const struct write_result *result)
{
    const struct choice choice = result->choice;
    struct json *json = &(struct json){.stream = stdout};
    json_begin_object(json, NULL);
    json_number(json, "schema", 1);
    json_string(json, "status",
                result->error.code != ERROR_NONE ? "error"
                : result->warning_count > 0      ? "warn"
                                                 : "ok");
    json_path(json, "path", request->path);
    if (result->resolved != NULL)
        json_path(json, "resolved", result->resolved);
    json_string(json, "action", action_name(result->action));
    json_string(json, "strategy", strategy_name(choice.strategy));
    json_string(json, "reason",
                choice.strategy == STRATEGY_INPLACE ? reason_name(choice.reason) : NULL);
    json_number(json, "bytes", result->bytes);
    json_bool(json, "durable", result->durable);
    json_file(json, result);
    if (result->backup != NULL)
        json_path(json, "backup", result->backup);
    if (digest_present(&result->sha256) && result->action != ACTION_NONE)
        json_string(json, "sha256", result->sha256.hex);
    if (request->dry_run)
        json_bool(json, "dry_run", true);
    json_warnings(json, result);
    json_error(json, result);
    json_end_object(json);
}
