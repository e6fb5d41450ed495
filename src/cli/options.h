/*
 * Table-driven command lines. An option is one row, which gives its name, help, type, scope, rule
 * of repetition and relations to other options. The parser and --help read the same table.
 *
 * Long options must be spelt out: an abbreviation that works today would break a script as soon as
 * another option began the same way.
 */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <stdio.h>

/* An option with its value, which may be NULL; or, if `option` is NULL, an operand. */
struct argument {
    const struct option_spec *option;
    const char *value;
};

/* The type of an option: parses the value into `field`, or fails with a usage error. */
typedef bool option_reader(struct argument argument, void *field, struct error *error);

/* Without a flag, an option covers the whole run, and its last value wins. */
enum option_flag {
    PER_PART = 1,   /* it covers what stands between two --and, or one line of a policy */
    ONCE = 2,       /* a second value is an error, since it would silently drop a safeguard */
    REPEATABLE = 4, /* every value counts */
};

struct option_spec {
    const char *name;  /* without the dashes */
    char letter;       /* or 0 */
    const char *value; /* its placeholder, or NULL for a flag; in [brackets] if optional */
    const char *help;
    const char *heading; /* starts a new group in --help */
    const char *guesses; /* what people type for it, with spaces between; they get a hint */

    option_reader *read;      /* NULL if the command looks the option up by its name */
    size_t offset, size;      /* of the field; by default `read` gets the whole structure */
    const char *const *words; /* the choices, NULL-terminated */
    unsigned constant;        /* an enumerator for `read` */
    unsigned flags;

    /* Names of other options, with spaces between. Each may be NULL. */
    const char *conflicts; /* a pair need only be listed once */
    const char *only_with; /* it conflicts with all but these */
    const char *needs;     /* any one of these */
};

/* In a row: `reader` parses the value into this member of the structure `type`. */
#define OPTION_FIELD(reader, type, member)              \
    .read = (reader), .offset = offsetof(type, member), \
    .size = sizeof(__typeof__(((type *)0)->member))

option_reader read_flag;     /* bool */
option_reader read_constant; /* an enumeration: stores `constant` */
option_reader read_choice;   /* an enumeration: stores the index in `words` */
option_reader read_pattern;  /* struct patterns: adds one */

/* Runs the option's reader on its field of `structure`. */
bool option_read(struct argument argument, void *structure, struct error *error);
/* Fails with "bad --NAME 'VALUE': use EXPECTED". */
bool option_reject(struct argument argument, const char *expected, struct error *error);

struct option_table {
    const struct option_spec *specs;
    size_t count;
};

/* A bit for each row of a table. */
typedef uint64_t option_set;
#define OPTION_TABLE(name, specs)                                                  \
    _Static_assert(COUNT_OF(specs) <= 64, "an option_set has a bit for each row"); \
    static const struct option_table name = {specs, COUNT_OF(specs)}

option_set option_bit(struct option_table table, const struct option_spec *option);
/* `names` has spaces between, or is NULL. A name that the table lacks is a bug, and aborts. */
option_set options_named(struct option_table table, const char *names);
/* Fails if one of `checked` conflicts with one of `given`, or needs one that `given` lacks. */
bool options_agree(struct option_table table, option_set checked, option_set given,
                   struct error *error);
enum nearest {
    NEAREST_IF_CLOSE,
    NEAREST_OF_ALL,
};

/* Of the options that have all these `flags`, the one most like `name`; or NULL. */
const struct option_spec *options_nearest(struct option_table table, unsigned flags,
                                          const char *name, enum nearest which);
void options_print(struct option_table table, FILE *stream);

/* Set the first three, and zero the rest. */
struct scanner {
    struct option_table table;
    char **next;             /* NULL-terminated */
    bool stops_at_separator; /* leaves "--" in `next`; otherwise all after it are operands */

    bool past_separator;
    const char *letters; /* the rest of a cluster such as -pv */
};

static inline bool looks_like_option(const char *word)
{
    return word[0] == '-' && word[1] != '\0';
}

/* False at the end. A bad argument is recorded in `error` and skipped. */
bool scanner_next(struct scanner *scanner, struct argument *argument, struct error *error);
