/*
 * Commands that lift every blocker of a path's needs. Run by root, they give the user the rights
 * that are lacking, give nobody else any, and take none away. Nothing here runs them.
 */
#pragma once

#include "check/result.h"

enum {
    MAX_COMMAND_WORDS = 9
};

struct command {
    char *words[MAX_COMMAND_WORDS + 1]; /* NULL-terminated */
};

struct fix {
    struct command *commands; /* none if there is no such fix */
    size_t count;
    bool partial;   /* they lift all that the caller can see, and more may lie beyond */
    bool swappable; /* somebody other than root could swap what they name before they are run */
};

struct fix fix_plan(const struct subject *subject, const struct check_result *results,
                    size_t count);
void fix_release(struct fix *fix);
