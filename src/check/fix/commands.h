/*
 * The chown, chmod, setfacl and setcap that take an inode from one state to another.
 * Nothing runs them.
 */
#pragma once

#include "check/result.h"

enum {
    MAX_COMMAND_WORDS = 9
};

struct fix_command {
    char *words[MAX_COMMAND_WORDS + 1]; /* NULL-terminated */
};

struct fix {
    struct fix_command *commands; /* none if there is no such fix */
    size_t count;
    bool partial;   /* they lift all that the caller can see, and more may lie beyond */
    bool swappable; /* somebody other than root could swap what they name before they are run */
};

/* The path by which a command names an object. */
struct operand {
    char *path; /* the real one; NULL if there is none, or if no command could change the object */
    bool swappable;
};

/* The object is one that the result points to. The path is the caller's to free. */
struct operand operand_for(const struct subject *subject, const struct check_result *result,
                           const struct object *object);
/* Adds the commands. Bits that go are taken away before a new owner could use them. */
void fix_add_change(struct fix *fix, struct operand operand, const struct object *from,
                    const struct object *to);
void fix_release(struct fix *fix);
