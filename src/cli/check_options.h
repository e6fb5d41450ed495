/*
 * checkperm's options. Policy keywords are the same options, so one table and one reader serve
 * both.
 */
#pragma once

#include "check/policy.h"
#include "check/request.h"
#include "cli/format/output.h"
#include "cli/options.h"

/* Options that shape a request, or keywords, in the order given. */
struct settings {
    struct argument *items;
    size_t count;
    option_set given;
};

enum source_kind {
    SOURCE_PATH,
    SOURCE_LIST,
    SOURCE_POLICY,
};

struct source {
    enum source_kind kind;
    const char *name;
};

/* It points into the arguments. */
struct check_options {
    struct settings settings;
    struct source *sources; /* where the paths come from, in the order given */
    size_t source_count;
    struct destination *destinations; /* stdout first */
    size_t destination_count;
    enum format format; /* of stdout */
    bool null_separated, all, quiet, strict, help, version;
};

/* Release `options`, which starts as zeros, in any case. */
bool check_options_parse(char **arguments, struct check_options *options, struct error *error);
void check_options_release(struct check_options *options);
void check_options_print_help(FILE *stream);

/*
 * Makes the request of a policy line, whose keywords replace the options of the same name, or with
 * NULL that of the command line. The request points into both. Release `request`, which starts as
 * zeros, in any case.
 */
bool check_options_request(const struct check_options *options, const struct policy_line *line,
                           struct user_caches *caches, struct check_request *request,
                           struct error *error);
