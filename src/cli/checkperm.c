#include "cli/checkperm.h"

#include "base/path_list.h"
#include "base/text.h"
#include "check/check.h"
#include "cli/check_options.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A source, made ready before any check runs, so that a bad one stops the run with no output. */
struct input {
    FILE *stream; /* of a list */
    char *text;   /* of a policy */
    size_t size;
};

struct run {
    struct check_options options;
    struct checker checker;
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
        free(run->inputs[i].text);
    }
    free(run->inputs);
    check_request_release(&run->request);
    user_release(&run->checker.caller);
    check_options_release(&run->options);
    error_clear(&run->error);
}

static bool load_policy(const char *name, struct input *input, struct error *error)
{
    for (size_t room = BUFSIZ; !feof(input->stream); room = MIN(2 * room, POLICY_MAX_FILE + 1)) {
        input->text = resize(input->text, room, 1);
        input->size += fread(input->text + input->size, 1, room - input->size, input->stream);
        if (ferror(input->stream))
            return fail_errno(error, ERROR_USAGE, "%s: cannot read", name);
        if (input->size > POLICY_MAX_FILE)
            return fail(error, ERROR_USAGE, 0, "%s: the policy is larger than 64 MiB", name);
    }
    input_close(input);
    return true;
}

/* Goes through a policy: once to find its mistakes, and then again, `checking`. */
static bool follow_policy(struct run *run, const char *name, const struct input *input,
                          bool checking)
{
    struct policy_reader reader = {.rest = input->text, .size = input->size};
    AUTO(error_clear) struct error cause = {0};
    for (;;) {
        AUTO(policy_line_release) struct policy_line line = {0};
        if (!policy_next(&reader, &line, &cause))
            break;
        if (line.path == NULL)
            return true;
        AUTO(check_request_release)
        struct check_request request = {.policy = name, .line = reader.line};
        if (!check_options_request(&run->options, &line, &run->checker.caller, &request, &cause))
            break;
        if (checking && line.pattern != NULL)
            check_glob(&run->checker, &request, line.pattern, line.path);
        else if (checking)
            check_path(&run->checker, &request, line.path);
    }
    return fail(&run->error, ERROR_USAGE, 0, "%s:%zu: %s", name, reader.line, cause.message);
}

static bool follow_list(struct run *run, const char *name, FILE *stream)
{
    AUTO(path_list_release)
    struct path_list list = {stream, name, .null_separated = run->options.null_separated};
    for (const char *path; (path = path_list_next(&list, &run->error)) != NULL;) {
        check_path(&run->checker, &run->request, path);
        (void)fflush(stdout); /* whoever writes the list may be waiting for this answer */
    }
    return run->error.code == ERROR_NONE;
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

static bool prepare(struct run *run)
{
    struct checker *checker = &run->checker;
    if (user_of_caller(&checker->caller) < 0)
        return fail_errno(&run->error, ERROR_IO, "cannot learn the caller's credentials");
    checker->protections = protections_read();
    if (!check_options_request(&run->options, NULL, &checker->caller, &run->request, &run->error))
        return false;

    run->inputs = resize(NULL, run->options.source_count, sizeof *run->inputs);
    for (size_t i = 0; i < run->options.source_count; i++) {
        run->inputs[run->input_count++] = (struct input){0};
        if (!prepare_input(run, &run->options.sources[i], &run->inputs[i]))
            return false;
    }
    return true;
}

/* Returns whether the checks pass. The output is complete even if a source fails half way. */
static bool check_all(struct run *run)
{
    struct output output = output_begin(stdout, run->options.format, run->options.strict);
    struct reporter *reporter = &run->checker.reporter;
    *reporter =
        (struct reporter){.show = output_report, .context = &output, .show_all = run->options.all};

    for (size_t i = 0; i < run->options.source_count; i++) {
        const struct source *source = &run->options.sources[i];
        if (source->kind == SOURCE_PATH)
            check_path(&run->checker, &run->request, source->name);
        else if (source->kind == SOURCE_LIST)
            follow_list(run, source->name, run->inputs[i].stream);
        else
            follow_policy(run, source->name, &run->inputs[i], true);
    }
    output_end(&output, reporter->totals, run->error.code != ERROR_NONE);
    reporter->context = NULL;
    return reporter->totals[STATUS_ERROR] == 0 &&
           (reporter->totals[STATUS_WARN] == 0 || !run->options.strict);
}

int checkperm_main(char **arguments)
{
    AUTO(run_release) struct run run = {0};
    bool passed = true;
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
