#include "cli/checkperm.h"

#include "base/bytes.h"
#include "base/path_list.h"
#include "base/text.h"
#include "check/check.h"
#include "cli/check_clash.h"
#include "cli/check_options.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* A source, made ready before any check runs, so that a bad one stops the run with no output. */
struct input {
    FILE *stream;      /* of a list */
    struct bytes text; /* of a policy; or a list's paths, each with its NUL, for later rounds */
};

struct run {
    struct check_options options;
    struct user_caches caches;
    struct viewpoint *host;
    struct checker checker;
    struct fix_plan plan; /* used if some output is a script */
    struct overlay overlay;
    struct output *outputs;
    size_t output_count;
    struct check_request request; /* the command line's */
    struct input *inputs;
    size_t input_count;
    struct error error;
};

static void input_close(struct input *input)
{
    FILE *stream = TAKE(input->stream);
    if (stream != NULL && stream != stdin)
        (void)fclose(stream);
}

static void run_release(struct run *run)
{
    for (size_t i = 0; i < run->input_count; i++) {
        input_close(&run->inputs[i]);
        bytes_release(&run->inputs[i].text);
    }
    free(run->inputs);
    for (size_t i = 0; i < run->output_count; i++)
        output_release(&run->outputs[i]);
    free(run->outputs);
    fix_plan_release(&run->plan);
    check_request_release(&run->request);
    user_caches_release(&run->caches);
    user_release(&run->checker.caller);
    check_options_release(&run->options);
    error_clear(&run->error);
}

static bool load_policy(const char *name, struct input *input, struct error *error)
{
    while (!feof(input->stream)) {
        char buffer[BUFSIZ];
        const size_t size = fread(buffer, 1, sizeof buffer, input->stream);
        if (ferror(input->stream))
            return fail_errno(error, ERROR_USAGE, "%s: cannot read", name);
        bytes_add(&input->text, buffer, size);
        if (input->text.size > POLICY_MAX_FILE)
            return fail(error, ERROR_USAGE, 0, "%s: the policy is larger than 64 MiB", name);
    }
    input_close(input);
    return true;
}

/* Called first to find the mistakes in a policy, and then with `checking` to run its rules. */
static bool follow_policy(struct run *run, const char *name, const struct input *input,
                          bool checking)
{
    struct policy_reader reader = {.rest = input->text.data, .size = input->text.size};
    AUTO(error_clear) struct error cause = {0};
    for (size_t rules = 0;; rules++) {
        AUTO(policy_line_release) struct policy_line line = {0};
        if (!policy_next(&reader, &line, &cause))
            break;
        if (line.path == NULL && rules == 0 && checking)
            check_nothing(&run->checker, &run->request, name,
                          text_format("the policy %s has no rule: %s", name,
                                      input->text.size == 0 ? "it is empty"
                                                            : "every line is blank or a comment"));
        if (line.path == NULL)
            return true;
        AUTO(check_request_release)
        struct check_request request = {.policy = name, .line = reader.line};
        if (!check_options_request(&run->options, &line, &run->caches, &request, &cause))
            break;
        if (checking)
            check_paths(&run->checker, &request, line.pattern, line.path);
    }
    return fail(&run->error, ERROR_USAGE, 0, "%s:%zu: %s", name, reader.line, cause.message);
}

/* The first round reads the list, and later ones go by what it kept. */
static void follow_list(struct run *run, const char *name, struct input *input)
{
    size_t count = 0;
    for (size_t at = 0; at < input->text.size; at += strlen(input->text.data + at) + 1, count++)
        check_paths(&run->checker, &run->request, NULL, input->text.data + at);

    AUTO(path_list_release)
    struct path_list list = {input->stream, name, .null_separated = run->options.null_separated};
    for (const char *path;
         input->stream != NULL && (path = path_list_next(&list, &run->error)) != NULL; count++) {
        check_paths(&run->checker, &run->request, NULL, path);
        (void)fflush(stdout); /* whoever writes the list may be waiting for this answer */
        if (run->checker.overlay != NULL)
            bytes_add(&input->text, path, strlen(path) + 1);
    }
    input_close(input);
    if (count == 0 && run->request.require_match)
        check_nothing(&run->checker, &run->request, name,
                      text_format("the list %s names no path", name));
}

static bool prepare_input(struct run *run, const struct source *source, struct input *input)
{
    if (source->kind == SOURCE_PATH)
        return true;
    input->stream = strcmp(source->name, "-") == 0 ? stdin : fopen(source->name, "re");
    if (input->stream == NULL)
        return fail_errno(&run->error, ERROR_USAGE, "%s: cannot read", source->name);
    return source->kind == SOURCE_LIST || (load_policy(source->name, input, &run->error) &&
                                           follow_policy(run, source->name, input, false));
}

static bool prepare_outputs(struct run *run)
{
    const struct check_options *options = &run->options;
    run->outputs = resize(NULL, options->destination_count, sizeof *run->outputs);
    for (size_t i = 0; i < options->destination_count; i++) {
        if (options->destinations[i].format == FORMAT_SH)
            run->checker.overlay = &run->overlay;
        if (!output_open(&run->outputs[run->output_count++], options->destinations[i],
                         options->strict, options->quiet, &run->error))
            return false;
    }
    return true;
}

static bool prepare(struct run *run)
{
    struct checker *checker = &run->checker;
    struct user_cache *host = user_cache_open(&run->caches, NULL, 0, &run->error);
    if (host == NULL)
        return false;
    run->host = &host->view;
    checker->caller = user_copy(&host->view.user);
    checker->protections = protections_read();
    run->plan.protections = &checker->protections;
    run->overlay = (struct overlay){fix_plan_overlay, &run->plan};
    if (!check_options_request(&run->options, NULL, &run->caches, &run->request, &run->error) ||
        !refuse_clashing_reports(&run->options, run->request.user_cache->view.root, &run->error))
        return false;

    run->inputs = resize(NULL, run->options.source_count, sizeof *run->inputs);
    for (size_t i = 0; i < run->options.source_count; i++) {
        run->inputs[run->input_count++] = (struct input){0};
        if (!prepare_input(run, &run->options.sources[i], &run->inputs[i]))
            return false;
    }
    return prepare_outputs(run);
}

static void add_to_plan(void *context, const struct report *report)
{
    for (size_t i = 0; i < report->count; i++)
        fix_plan_add_result(context, report->subject, &report->results[i]);
}

static void show_everywhere(void *context, const struct report *report)
{
    struct run *run = context;
    for (size_t i = 0; i < run->output_count; i++)
        output_report(&run->outputs[i], report);
    if (run->checker.overlay != NULL)
        add_to_plan(&run->plan, report);
}

/* Returns the reporter, with its totals. */
static struct reporter check_sources(struct run *run, struct reporter reporter)
{
    run->checker.reporter = reporter;
    for (size_t i = 0; i < run->options.source_count; i++) {
        const struct source *source = &run->options.sources[i];
        if (source->kind == SOURCE_PATH)
            check_paths(&run->checker, &run->request, NULL, source->name);
        else if (source->kind == SOURCE_LIST)
            follow_list(run, source->name, &run->inputs[i]);
        else
            follow_policy(run, source->name, &run->inputs[i], true);
    }
    return run->checker.reporter;
}

/* Returns whether the checks pass. The output is complete even if a source fails half way. */
static bool check_all(struct run *run)
{
    for (size_t i = 0; i < run->output_count; i++)
        output_begin(&run->outputs[i]);
    const struct reporter first = check_sources(
        run,
        (struct reporter){.show = show_everywhere, .context = run, .show_all = run->options.all});
    while (run->checker.overlay != NULL && run->error.code == ERROR_NONE &&
           fix_plan_next_round(&run->plan))
        check_sources(run, (struct reporter){.show = add_to_plan, .context = &run->plan});

    const struct run_summary summary = {first.totals, &run->plan, run->error.code != ERROR_NONE};
    for (size_t i = 0; i < run->output_count; i++)
        output_end(&run->outputs[i], summary, run->host, &run->error);
    return first.totals[STATUS_ERROR] == 0 &&
           (first.totals[STATUS_WARN] == 0 || !run->options.strict);
}

int checkperm_main(char **arguments)
{
    AUTO(run_release) struct run run = {0};
    bool passed = true;
    memory_set_exit_status(EXIT_USAGE); /* as with bad usage, there is no answer */
    if (check_options_parse(arguments, &run.options, &run.error)) {
        if (run.options.help)
            check_options_print_help(stdout);
        else if (run.options.version)
            (void)puts("safewrite " SAFEWRITE_VERSION);
        else if (prepare(&run))
            passed = check_all(&run);
    }
    if (fflush(stdout) != 0 || ferror(stdout))
        error_set_errno(&run.error, ERROR_IO, "cannot write the results");

    if (run.error.code == ERROR_NONE)
        return passed ? EXIT_DONE : EXIT_FAILED;
    AUTO_FREE char *message = text_escape(run.error.message);
    (void)fprintf(stderr, "safewrite: %s\n", message);
    return (int)error_exit_status(run.error.code);
}
