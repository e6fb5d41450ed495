/*
 * Table-driven command lines. One table serves the parser and --help, so the two cannot disagree.
 *
 * Long options must be spelt out: an abbreviation that works today would break a script as soon as
 * another option began the same way.
 */
#pragma once

#include "base/error.h"

#include <stdio.h>

struct option_spec {
    const char *name;  /* without the dashes */
    char letter;       /* or 0 */
    const char *value; /* its placeholder, or NULL for a flag; in [brackets] if optional */
    const char *help;
    const char *heading; /* starts a new group in --help */
};

struct option_table {
    const struct option_spec *specs;
    size_t count;
};

enum argument_kind {
    ARGUMENT_END,
    ARGUMENT_OPTION,
    ARGUMENT_OPERAND,
    ARGUMENT_SEPARATOR, /* "--"; what follows is the caller's to take from `next` */
    ARGUMENT_BAD,       /* recorded in the error; scanning can go on */
};

struct argument {
    enum argument_kind kind;
    size_t option;     /* its index in the table */
    const char *value; /* the option's value or NULL, or the operand */
};

struct scanner {
    struct option_table table;
    char **next;         /* NULL-terminated */
    const char *letters; /* the rest of a cluster such as -pv */
};

struct argument scanner_next(struct scanner *scanner, struct error *error);

/* The option whose name is most like `name`, or NULL if none is close. */
const struct option_spec *options_nearest(struct option_table table, const char *name);
void options_print(struct option_table table, FILE *stream);

/* Finds `value` among the NULL-terminated `words`, or fails with a message that lists them. */
bool options_choose(const char *option, const char *value, const char *const words[], size_t *index,
                    struct error *error);
