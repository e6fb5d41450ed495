/* JSON, and JSON Lines: the same results without the object around them. The keys are public. */
#include "cli/format/output.h"

#include "access/explain.h"
#include "base/text.h"

enum {
    SCHEMA = 1
};

static void begin(struct output *output)
{
    struct json *json = &output->json;
    json_begin_object(json, NULL);
    json_put_number(json, "schema", SCHEMA);
    json_begin_array(json, "checks");
}

static void put_user(struct json *json, const struct check_request *request)
{
    json_begin_object(json, "user");
    json_put_number(json, "uid", request->user.uid);
    json_put_number(json, "gid", request->user.gid);
    json_put_string(json, "name", request->user_name);
    json_end_object(json);
}

static void put_file(struct json *json, const struct walk *walk)
{
    if (walk->end != WALK_FOUND) {
        json_put_null(json, "file");
        return;
    }
    const struct node *node = &walk->target.node;
    json_begin_object(json, "file");
    json_put_string(json, "type", file_type_names[file_type_of(node->mode)]);
    json_put_mode(json, "mode", node->mode);
    json_put_number(json, "uid", node->uid);
    json_put_number(json, "gid", node->gid);
    json_end_object(json);
}

static void put_blockers(struct json *json, const struct verdict *verdict)
{
    json_begin_array(json, "blockers");
    for (size_t i = 0; i < verdict->blocker_count; i++) {
        const struct blocker *blocker = &verdict->blockers[i];
        json_begin_object(json, NULL);
        json_put_path(json, "path", blocker->object->path);
        json_put_string(json, "rule", rule_name(blocker->rule));
        json_put_string(json, "lacks", explain_rights(blocker->lacks));
        if (explain_mount_point(blocker) != NULL)
            json_put_path(json, "mount_point", explain_mount_point(blocker));
        json_end_object(json);
    }
    json_end_array(json);
}

/* Returns whether every word was UTF-8. */
static bool put_commands(struct json *json, const char *key, const struct fix *fix, bool in_base64)
{
    bool exact = true;
    json_begin_array(json, key);
    for (size_t i = 0; i < fix->count; i++) {
        json_begin_array(json, NULL);
        for (char *const *word = fix->commands[i].words; *word != NULL; word++) {
            AUTO_FREE char *encoded = in_base64 ? text_base64(*word) : NULL;
            json_put_string(json, NULL, in_base64 ? encoded : *word);
            exact &= utf8_valid(*word);
        }
        json_end_array(json);
    }
    json_end_array(json);
    return exact;
}

static void put_grant_sources(struct json *json, const struct accounts *accounts,
                              const struct check_result *result)
{
    json_begin_array(json, "granted_by");
    for (size_t i = 0; i < result->grant_source_count; i++) {
        const struct grant_source *source = &result->grant_sources[i];
        AUTO_FREE char *who = describe_grantee(accounts, source);
        json_begin_object(json, NULL);
        json_put_path(json, "path", source->path);
        json_put_string(json, "rule", rule_name(source->rule));
        json_put_string(json, "who", who);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_result(struct json *json, const struct report *report,
                       const struct check_result *result)
{
    const struct check_request *request = report->subject->request;
    json_begin_object(json, NULL);
    json_put_string(json, "name", result->question->name);
    json_put_path(json, "path", report->subject->path);
    json_put_string(json, "status", status_name(result->status));
    json_put_string(json, "code", code_name(result->code));
    json_put_string(json, "errno", errno_name(result->errnum));
    json_put_string(json, "details", result->details);
    put_user(json, request);
    put_file(json, result->walk);
    put_blockers(json, &result->verdict);
    if (!put_commands(json, "fix", fix_for(report, result), false))
        put_commands(json, "fix_base64", fix_for(report, result), true);
    if (!put_commands(json, "repair", repair_for(report, result), false))
        put_commands(json, "repair_base64", repair_for(report, result), true);

    if (request->label != NULL)
        json_put_string(json, "label", request->label);
    if (result->grant_source_count > 0)
        put_grant_sources(json, request->user.accounts, result);
    if (result->code == CODE_MISSING)
        json_put_bool(json, "creatable", result->creatable);
    if (result->code == CODE_MISMATCH) {
        json_put_string(json, "expected", result->expected);
        json_put_string(json, "actual", result->actual);
    }
    if (result->question->need == NEED_SAVE) {
        json_put_string(json, "strategy", strategy_name(result->choice.strategy));
        json_put_string(json, "reason", reason_name(result->choice.reason));
    }
    if (request->policy != NULL) {
        json_begin_object(json, "policy");
        json_put_path(json, "path", request->policy);
        json_put_number(json, "line", (intmax_t)request->line);
        json_end_object(json);
    }
    json_end_object(json);
}

static void put_report(struct output *output, const struct report *report)
{
    for (size_t i = 0; i < report->count; i++)
        put_result(&output->json, report, &report->results[i]);
}

static int end(struct output *output, struct run_summary summary)
{
    struct json *json = &output->json;
    json_end_array(json);
    json_begin_object(json, "summary");
    enum status worst = STATUS_OK;
    for (enum status status = STATUS_OK; status <= STATUS_ERROR; status++) {
        json_put_number(json, status_name(status), (intmax_t)summary.totals[status]);
        worst = summary.totals[status] > 0 ? status : worst;
    }
    json_end_object(json);
    json_put_string(json, "status", status_name(summary.cut_short ? STATUS_ERROR : worst));
    json_end_object(json);
    return 0;
}

const struct formatter json_formatter = {.begin = begin, .report = put_report, .end = end};
const struct formatter jsonl_formatter = {.report = put_report};
