/* The syntax of policy files: bytes in, a path and its keywords out. It touches no file. */
#pragma once

#include "base/error.h"

enum {
    POLICY_MAX_LINE = 64 * 1024,
    POLICY_MAX_FILE = 64 * 1024 * 1024,
};

/* Start with the text, which need not end in a NUL, and `line` zero. */
struct policy_reader {
    const char *rest;
    size_t size;
    size_t line; /* the number of the line last read */
};

struct policy_keyword {
    char *name;  /* in lower case */
    char *value; /* or NULL if there is no = */
};

struct policy_line {
    char *path;    /* without its quotes; NULL at the end of the text */
    char *pattern; /* with what was quoted escaped, if a wildcard stands outside quotes; or NULL */
    bool quoted;   /* some of the path was */
    struct policy_keyword *keywords;
    size_t keyword_count;
};

/* Reads the next line that holds a path. Release `line`, which starts as zeros, in any case. */
bool policy_next(struct policy_reader *reader, struct policy_line *line, struct error *error);
void policy_line_release(struct policy_line *line);
