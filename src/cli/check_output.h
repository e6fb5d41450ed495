/*
 * checkperm's output. Each report is written as it comes, so memory does not grow with their
 * number.
 */
#pragma once

#include "base/json.h"
#include "check/report.h"

enum format {
    FORMAT_JSON,
    FORMAT_JSONL,
    FORMAT_TEXT,
    FORMAT_GITHUB,
    FORMAT_JUNIT,
};

/* In the same order, and NULL-terminated. */
extern const char *const format_names[];

/* Write errors stick to the stream. */
struct output {
    FILE *stream;
    enum format format;
    bool strict;
    bool colour;
    struct json json;
    size_t fixes; /* shown so far, as text */
};

struct output output_begin(FILE *stream, enum format format, bool strict);
/* A reporter's `show`; the context is the output. */
void output_report(void *context, const struct report *report);
/* `totals` is indexed by status. A run that was `cut_short` is an error whatever they are. */
void output_end(struct output *output, const size_t totals[], bool cut_short);
