/* Text inside another language: what the annotations and JUnit have in common. */
#pragma once

#include "check/report.h"

#include <stdio.h>

struct replacement {
    const char *from, *to;
};

/* Writes `text` as one printable line, with the replacements up to the one of NULL. */
void put_replacing(FILE *stream, const char *text, const struct replacement *replacements);
/* The details, and after `newline` each command of the fix or repair. */
void put_message(FILE *stream, const struct report *report, const struct check_result *result,
                 const struct replacement *replacements, const char *newline);
