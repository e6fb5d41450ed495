/* checkperm's results as JUnit XML. There is always a test case, and no two share a name. */
#pragma once

#include "check/report.h"

#include <stdio.h>

/* Start with `cases` and `strict`. */
struct junit {
    FILE *cases; /* a spool, since their counts come before them */
    bool strict;
    size_t tests, failures;

    void *named;     /* how often each rule has named each path, for tsearch(3) */
    size_t serial;   /* of the last subject */
    unsigned repeat; /* how often its path had been named before */
};

void junit_report(struct junit *junit, const struct report *report);
/* Writes the whole document. */
MUST_USE int junit_end(struct junit *junit, FILE *stream, bool cut_short);
void junit_release(struct junit *junit);
