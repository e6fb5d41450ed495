#include "cli/sponge.h"

#include "cli/options.h"
#include "cli/write_command.h"

#include <string.h>

enum option {
    OPT_APPEND,
    OPT_HELP,
    OPT_VERSION,
    OPT_COUNT
};

static const struct option_spec specs[OPT_COUNT] = {
    [OPT_APPEND] = {"append", 'a', NULL, "add to the end of FILE", "Options"},
    [OPT_HELP] = {"help", 'h', NULL, "show this help", NULL},
    [OPT_VERSION] = {"version", 'V', NULL, "show the version", NULL},
};
static const struct option_table table = {specs, OPT_COUNT};

static void print_help(FILE *stream)
{
    (void)fputs("Usage: sponge [-a] [FILE]\n"
                "Soak up stdin, then write it to FILE, or to stdout, as safewrite(1) does.\n",
                stream);
    options_print(table, stream);
}

static void take_file(const char **path, const char *file, struct error *usage)
{
    if (*path != NULL)
        error_set(usage, ERROR_USAGE, 0, "extra argument '%s': there can be only one FILE", file);
    *path = strcmp(file, "-") == 0 ? "./-" : file;
}

int sponge_main(char **arguments)
{
    const char *path = NULL;
    struct write_part part = {WRITE_REQUEST_INIT, &path, 1};
    struct write_request *request = &part.request;
    struct write_invocation invocation = {.help = print_help, .order = WRITE_ORDER_INIT};
    invocation.order.parts = &part;
    invocation.order.part_count = 1;
    invocation.output.as_sponge = true;
    request->allow_empty = request->no_pipefail = true;
    request->symlinks = SYMLINKS_AS_KERNEL;
    request->special = SPECIAL_WRITE;
    request->caller_may_lock = true;

    struct error usage = {0};
    struct scanner scanner = {table, arguments, NULL};
    for (struct argument argument;
         (argument = scanner_next(&scanner, &usage)).kind != ARGUMENT_END;) {
        if (argument.kind == ARGUMENT_OPERAND)
            take_file(&path, argument.value, &usage);
        else if (argument.kind == ARGUMENT_OPTION && argument.option == OPT_APPEND)
            request->append = true;
        else if (argument.kind == ARGUMENT_OPTION)
            invocation.task = argument.option == OPT_HELP ? TASK_HELP : TASK_VERSION;
        while (argument.kind == ARGUMENT_SEPARATOR && *scanner.next != NULL)
            take_file(&path, *scanner.next++, &usage);
    }
    if (path == NULL)
        path = "/dev/stdout";
    AUTO(viewpoint_release) struct viewpoint viewpoint = {0};
    invocation.order.viewpoint = &viewpoint;
    (void)viewpoint_of_writer(&viewpoint, &usage);
    return write_command_run(&invocation, &usage);
}
