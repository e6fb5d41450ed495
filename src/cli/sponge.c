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

static void take_file(struct write_request *request, const char *file, struct error *usage)
{
    if (request->path != NULL)
        error_set(usage, ERROR_USAGE, 0, "extra argument '%s': there can be only one FILE", file);
    request->path = strcmp(file, "-") == 0 ? "./-" : file;
}

int sponge_main(char **arguments)
{
    struct write_invocation invocation = {.help = print_help, .request = WRITE_REQUEST_INIT};
    struct write_request *request = &invocation.request;
    invocation.output.as_sponge = true;
    request->allow_empty = true;
    request->symlinks = SYMLINKS_AS_KERNEL;
    request->special = SPECIAL_WRITE;
    request->caller_may_lock = true;

    struct error usage = {0};
    struct scanner scanner = {table, arguments, NULL};
    for (struct argument argument;
         (argument = scanner_next(&scanner, &usage)).kind != ARGUMENT_END;) {
        if (argument.kind == ARGUMENT_OPERAND)
            take_file(request, argument.value, &usage);
        else if (argument.kind == ARGUMENT_OPTION && argument.option == OPT_APPEND)
            request->append = true;
        else if (argument.kind == ARGUMENT_OPTION)
            invocation.task = argument.option == OPT_HELP ? TASK_HELP : TASK_VERSION;
        while (argument.kind == ARGUMENT_SEPARATOR && *scanner.next != NULL)
            take_file(request, *scanner.next++, &usage);
    }
    if (request->path == NULL)
        request->path = "/dev/stdout";
    return write_command_run(&invocation, &usage);
}
