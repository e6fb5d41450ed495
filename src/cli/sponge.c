#include "cli/commands.h"

#include "cli/options.h"

#include <string.h>

struct values {
    bool append;
    enum write_task task;
};

#define VALUE(reader, member) OPTION_FIELD(reader, struct values, member)

static const struct option_spec specs[] = {
    {"append", 'a', NULL, "add to the end of FILE", .heading = "Options", VALUE(read_flag, append)},
    {"help", 'h', NULL, "show this help", VALUE(read_constant, task), .constant = TASK_HELP},
    {"version", 'V', NULL, "show the version", VALUE(read_constant, task),
     .constant = TASK_VERSION},
};
OPTION_TABLE(table, specs);

static void print_help(FILE *stream)
{
    (void)fputs("Usage: sponge [-a] [FILE]\n"
                "Soak up stdin, then write it to FILE, or to stdout, as safewrite(1) does.\n",
                stream);
    options_print(table, stream);
}

int sponge_main(char **arguments)
{
    const char *path = NULL;
    struct values values = {0};
    struct error usage = {0};
    struct scanner scanner = {.table = table, .next = arguments};
    for (struct argument argument; scanner_next(&scanner, &argument, &usage);) {
        if (argument.option != NULL) {
            (void)option_read(argument, &values, &usage);
            continue;
        }
        if (path != NULL)
            error_set(&usage, ERROR_USAGE, 0, "extra argument '%s': there can be only one FILE",
                      argument.value);
        path = strcmp(argument.value, "-") == 0 ? "./-" : argument.value;
    }
    if (path == NULL)
        path = "/dev/stdout";

    struct write_part part = {WRITE_REQUEST_INIT, &path, 1};
    part.request.append = values.append;
    part.request.allow_empty = part.request.no_pipefail = true;
    part.request.symlinks = SYMLINKS_AS_KERNEL;
    part.request.special = SPECIAL_WRITE;
    part.request.caller_may_lock = true;

    AUTO(viewpoint_release) struct viewpoint viewpoint = {0};
    (void)viewpoint_of_writer(&viewpoint, &usage);
    struct write_invocation invocation = {values.task, print_help, WRITE_ORDER_INIT,
                                          .output.as_sponge = true};
    invocation.order.viewpoint = &viewpoint;
    invocation.order.parts = &part;
    invocation.order.part_count = 1;
    return write_command_run(&invocation, &usage);
}
