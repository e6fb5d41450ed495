/* What a failed check requires of the owner, mode and ACL of each inode that is at fault. */
#pragma once

#include "check/result.h"

/* The solver applies them in this order. */
enum constraint_kind {
    CONSTRAINT_OWNER,       /* one of `owners` */
    CONSTRAINT_KNOWN_OWNER, /* one that is in the user database */
    CONSTRAINT_MODE,        /* all that is `required`, and nothing `forbidden` */
    CONSTRAINT_NO_WRITERS,  /* but its owner, and the users among `owners` */
    CONSTRAINT_DENY,        /* `user` lacks the right in `rights`, if any, and cannot chmod */
    CONSTRAINT_GRANT,       /* `user` has all of `rights` at once */
    CONSTRAINT_STICKY,      /* if anyone can write it */
    CONSTRAINT_NO_CAPABILITIES,
};

/* It owns `owners` and `user`. What its kind does not use is zero. */
struct constraint {
    enum constraint_kind kind;
    const struct object *object; /* good only as long as the result that it came from */
    struct owners owners;
    bool asserted; /* --owner named them; they are not merely trusted */
    struct user_cache *user_cache;
    mode_t required, forbidden;
    struct user user;
    unsigned rights;
};

/* Start from all zeros. */
struct constraints {
    struct constraint *items;
    size_t count;
};

/* Adds those of a result. Returns false if no change of owner, mode or ACL is sure to fix it. */
bool constraints_gather(struct constraints *constraints, const struct subject *subject,
                        const struct check_result *result);
/* Adds a copy. */
void constraints_add(struct constraints *constraints, struct constraint constraint);
/* Whether one of them is equal to `constraint`, ignoring `object`. */
bool constraints_include(const struct constraints *constraints,
                         const struct constraint *constraint);
void constraints_release(struct constraints *constraints);
