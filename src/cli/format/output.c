#include "cli/format/output.h"

#include <stdlib.h>

const char *const format_names[] = {"json", "jsonl", "text", "github", "junit", "sh", NULL};
static const struct formatter *const formatters[] = {&json_formatter,  &jsonl_formatter,
                                                     &text_formatter,  &github_formatter,
                                                     &junit_formatter, &sh_formatter};

bool output_open(struct output *output, struct destination destination, bool strict, bool quiet,
                 struct error *error)
{
    FILE *stream = destination.path != NULL ? spool_open(error) : stdout;
    const bool terminal = stream == stdout && isatty(STDOUT_FILENO);
    const char *no_colour = getenv("NO_COLOR");
    *output = (struct output){
        .stream = stream,
        .formatter = formatters[destination.format],
        .path = destination.path,
        .strict = strict,
        .quiet = quiet,
        .colour = terminal && (no_colour == NULL || no_colour[0] == '\0'),
        .json = {.stream = stream, .indent = terminal && destination.format == FORMAT_JSON},
    };
    return stream != NULL &&
           (!output->formatter->spools_body || (output->body = spool_open(error)) != NULL);
}

void output_begin(struct output *output)
{
    if (output->formatter->begin != NULL)
        output->formatter->begin(output);
}

void output_report(struct output *output, const struct report *report)
{
    if (output->formatter->report != NULL)
        output->formatter->report(output, report);
}

bool output_end(struct output *output, struct run_summary summary, struct viewpoint *host,
                struct error *error)
{
    if (output->formatter->end != NULL && output->formatter->end(output, summary) < 0)
        return fail_errno(error, ERROR_IO, "cannot write the results");

    if (output->path != NULL)
        return spool_save(output->stream, output->path, host, error);
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           fail_errno(error, ERROR_IO, "cannot write the results");
}

void output_release(struct output *output)
{
    if (output->body != NULL)
        (void)fclose(output->body);
    if (output->stream != NULL && output->stream != stdout)
        (void)fclose(output->stream);
    *output = (struct output){0};
}
