/*
 * checkperm's output. Each report is written as it comes, so memory does not grow with their
 * number. The one exception is the script, which is made from an overhaul.
 */
#pragma once

#include "base/json.h"
#include "check/overhaul.h"
#include "cli/check_junit.h"

enum format {
    FORMAT_JSON,
    FORMAT_JSONL,
    FORMAT_TEXT,
    FORMAT_GITHUB,
    FORMAT_JUNIT,
    FORMAT_SH,
};

/* In the same order, and NULL-terminated. */
extern const char *const format_names[];

/* Where one format goes. */
struct destination {
    enum format format;
    const char *path; /* NULL for stdout */
};

/* Write errors stick to the stream. */
struct output {
    FILE *stream; /* stdout, or a spool */
    enum format format;
    const char *path;
    bool strict;
    bool colour;
    struct json json;
    struct junit junit;
    size_t fixes; /* shown so far, as text */
};

/* How a run has ended. */
struct ending {
    const size_t *totals; /* by status */
    const struct overhaul *overhaul;
    bool cut_short; /* and so an error, whatever the totals are */
};

/* Prints nothing. Release `output`, which starts as zeros, in any case. */
bool output_open(struct output *output, struct destination destination, bool strict,
                 struct error *error);
void output_begin(struct output *output);
void output_report(struct output *output, const struct report *report);
/* A file is written only now, and whole, from the viewpoint of the `host`. */
bool output_end(struct output *output, struct ending ending, struct viewpoint *host,
                struct error *error);
void output_release(struct output *output);
