/*
 * checkperm's output. Each report is written as it comes, so memory does not grow with their
 * number. The one exception is the script, which is made from the plan for the whole run.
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
    FORMAT_SH,
};

/* In the same order, and NULL-terminated. */
extern const char *const format_names[];

/* Where one format goes. */
struct destination {
    enum format format;
    const char *path; /* NULL for stdout */
};

/* Write errors stick to the streams. */
struct output {
    const struct formatter *formatter;
    FILE *stream;     /* stdout, or a spool */
    FILE *body;       /* a second spool, if the format asks for one */
    const char *path; /* NULL for stdout */
    bool strict, quiet, colour;

    struct json json;
    size_t fixes; /* that the text has shown so far */
    struct junit {
        size_t tests, failures;
        void *named;     /* how often each rule has named each path, for tsearch(3) */
        size_t serial;   /* of the last subject */
        unsigned repeat; /* how often its path had been named before */
    } junit;
};

/* How a run has ended. */
struct run_summary {
    const size_t *totals; /* by status */
    const struct fix_plan *plan;
    bool cut_short; /* a list or policy could not be read, which is an error whatever the totals */
};

/* Prints nothing. Release `output`, which starts as zeros, in any case. */
bool output_open(struct output *output, struct destination destination, bool strict, bool quiet,
                 struct error *error);
void output_begin(struct output *output);
void output_report(struct output *output, const struct report *report);
/* A file is written only now, and whole, from the viewpoint of the `host`. */
bool output_end(struct output *output, struct run_summary summary, struct viewpoint *host,
                struct error *error);
void output_release(struct output *output);

/* One format. Any of its functions may be NULL. */
struct formatter {
    void (*begin)(struct output *output);
    void (*report)(struct output *output, const struct report *report);
    int (*end)(struct output *output, struct run_summary summary);
    bool spools_body; /* its header holds totals, so what follows it is held back in `body` */
};

extern const struct formatter json_formatter, jsonl_formatter, text_formatter, github_formatter,
    junit_formatter, sh_formatter;

/* quote.c: no name can become code or markup, or hide any from the reader. */
struct replacement {
    const char *from, *to;
};

/* Writes `text` as one printable line. The replacements end with a NULL `from`. */
void put_replacing(FILE *stream, const char *text, const struct replacement *replacements);
/* The details, and after `newline` each command of the fix or repair. */
void put_message(FILE *stream, const struct report *report, const struct check_result *result,
                 const struct replacement *replacements, const char *newline);
/* One printable line, to be pasted into an interactive shell. */
MUST_USE char *command_for_terminal(const struct fix_command *command);
/* The same for any POSIX shell, in which $newline must hold a line end if a word has one. */
MUST_USE char *command_for_script(const struct fix_command *command);

/* spool.c: output that is held back, in an unnamed file or else in memory. NULL on failure. */
MUST_USE FILE *spool_open(struct error *error);
/* Copies all that has been written to it. Write errors stick to `to`. */
MUST_USE int spool_copy(FILE *spool, FILE *to);
/* Writes it to `path` as `safewrite PATH` would. This takes over stdin, and catches signals. */
bool spool_save(FILE *spool, const char *path, struct viewpoint *host, struct error *error);
