/* Reading a text file a run of whole lines at a time, in memory that follows its longest line. */
#pragma once

#include "base/memory.h"

#include <stdbool.h>
#include <sys/types.h>

enum {
    LONGEST_LINE = 16 * 1024 * 1024
};

/* Set `fd`, to -1 for an empty file, and zero the rest. A byte order mark is passed over. */
struct line_reader {
    int fd;
    char *buffer;
    size_t capacity;
    off_t next;

    /* The run that was read last. A NUL follows it. */
    const char *text;
    size_t size;
    off_t offset;
};

/* One line of a run. */
struct line {
    const char *text;
    size_t length;      /* without its end */
    size_t full_length; /* with its LF or CRLF, if it has one */
    off_t offset;
    bool has_cr, has_lf;
};

static inline off_t line_end(const struct line *line)
{
    return line->offset + (off_t)line->full_length;
}

/*
 * Returns whether there was more. A NUL byte is EILSEQ, too long a line is EOVERFLOW, and a file
 * whose lines all end in a lone CR is ENOMSG.
 */
MUST_USE int lines_read(struct line_reader *reader);
/* The line after `line`, which starts as all zeros. Returns whether the run has one. */
bool lines_next(const struct line_reader *reader, struct line *line);
/* The line before `line`, which must not be the first of its run. */
struct line lines_previous(const struct line_reader *reader, const struct line *line);
void line_reader_release(struct line_reader *reader);
