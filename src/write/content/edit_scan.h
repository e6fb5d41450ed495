/*
 * Looks at each line of a file once, and finds what an edit is to replace, or where it is to add.
 * It reads and writes nothing itself, and its memory does not grow with the file.
 */
#pragma once

#include "fs/lines.h"
#include "write/content/open_blocks.h"
#include "write/request.h"

/* The lines of the file that are one thing that we look for. */
struct hits {
    size_t count;
    struct line first; /* its `text` is gone */
    char *list;        /* their numbers, for a message */
};

/* The `text` of a line in it is gone once its run has ended. */
struct edit_scan {
    const struct edit_request *request;
    struct span input; /* of --line; otherwise its text is NULL */
    const struct line_reader *reader;
    struct span begin, end;
    struct line_matcher *matcher, *place_matcher;
    bool shows_lines;   /* a message may quote what matches */
    bool run_has_begin; /* so its lines are worth searching for a BEGIN marker */

    size_t number; /* of the lines seen */
    size_t headers, sections;
    enum line_kind header_kind; /* of the last header, or LINE_BLANK */
    char header[80];            /* its text, cut short */
    size_t header_number;
    size_t first_indent; /* of the first setting since that header, or SIZE_MAX */
    bool in_scope;       /* --section, if given, covers the present line */
    bool has_section;    /* it has covered one */
    bool past_opening;   /* the comments that open the file have ended */
    struct section_end section_end;
    struct open_blocks blocks;
    off_t place;            /* where --before or --after adds, or -1 */
    struct line unsearched; /* the last line so far, if --after has matched since the last flush */

    struct hits matching;
    char *quotes;               /* of the first few, or NULL */
    size_t active_count;        /* of the matches that are no comments */
    struct line active;         /* the first of them */
    size_t first_match_headers; /* `headers` at the first match */
    bool matches_apart;         /* a header lies between two matches */
    bool has_input;             /* some line is exactly that of --line */
    struct hits begins, ends;   /* for --block */
};

struct edit_scan edit_scan_begin(const struct edit_request *request, const char *input,
                                 bool shows_lines);
void edit_scan_start_run(struct edit_scan *scan, const struct line_reader *reader);
/* Returns whether the pattern of --line selects the line, or -1 with an error. */
MUST_USE int edit_scan_line(struct edit_scan *scan, const struct line *line, struct error *error);
/* Call this at the end of each run, while its text is still there. */
bool edit_scan_flush(struct edit_scan *scan, struct error *error);
void edit_scan_release(struct edit_scan *scan);

/* Whether the line is one of the block's own markers, with any spaces and tabs around it. */
bool edit_is_marker(const struct edit_request *request, const struct line *line);

/* These two are for after the last line, and fail if the answer is ambiguous. */

/* The line that --line replaces, given that some match; or NULL. */
const struct line *edit_scan_match(const struct edit_scan *scan, struct error *error);
/* Where new lines go, in a file of this size; or -1. */
off_t edit_scan_place(const struct edit_scan *scan, off_t size, struct error *error);
