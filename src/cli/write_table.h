/* The options of a write: their names, their help, and which go together. */
#pragma once

#include "cli/options.h"

#include <stdint.h>

enum write_option {
    OPT_FROM,
    OPT_EXEC,
    OPT_FILTER,

    OPT_APPEND,
    OPT_LINE,
    OPT_BLOCK,
    OPT_MARKER,

    OPT_AND,
    OPT_TARGETS_FROM,
    OPT_NULL,
    OPT_JOBS,
    OPT_KEEP_GOING,

    OPT_IF_CHANGED,
    OPT_IF_MISSING,
    OPT_NO_CLOBBER,
    OPT_MUST_EXIST,
    OPT_IF_MATCH,

    OPT_ALLOW_EMPTY,
    OPT_NO_PIPEFAIL,
    OPT_MIN_SIZE,
    OPT_MAX_SIZE,
    OPT_INPUT_SHA256,
    OPT_MUST_CHANGE,
    OPT_VALIDATE,
    OPT_VERIFY,
    OPT_ON_ROLLBACK,

    OPT_MODE,
    OPT_OWNER,
    OPT_PARENTS,
    OPT_BACKUP,
    OPT_BACKUP_FILE,
    OPT_FORCE,

    OPT_SYMLINKS,
    OPT_SPECIAL,
    OPT_BENEATH,
    OPT_ROOT,

    OPT_STRATEGY,
    OPT_LOCK_TIMEOUT,
    OPT_NO_LOCK,
    OPT_NO_SYNC,
    OPT_RECOVER,

    OPT_DRY_RUN,
    OPT_DIFF,
    OPT_EXIT_CODE,
    OPT_JSON,
    OPT_VERBOSE,
    OPT_QUIET,
    OPT_PROGRESS,
    OPT_HELP,
    OPT_VERSION,
    OPT_COUNT,
};

typedef uint64_t option_set;
#define SET(option) ((option_set)1 << (option))

extern const struct option_table write_options;
/* Those that cover one part. All others cover the run, wherever they stand. */
extern const option_set options_of_a_part;
/* Those that can be given only once: letting the last win would drop a safeguard without a word. */
extern const option_set safeguards;

/* Fails for two options that make no sense together, or one that lacks another. */
bool write_options_agree(option_set given, struct error *error);
void write_print_help(FILE *stream);
