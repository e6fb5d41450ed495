/* What a failed check wants of the owner, mode and ACL of each inode that is at fault. */
#pragma once

#include "check/result.h"

/* They are met in this order. */
enum demand_kind {
    DEMAND_OWNER,       /* one of `owners` */
    DEMAND_KNOWN_OWNER, /* one that `site` knows */
    DEMAND_MODE,        /* all that is `required`, and nothing `forbidden` */
    DEMAND_NO_WRITERS,  /* but its owner, and the users among `owners` */
    DEMAND_DENY,        /* `user` lacks the one right in `rights`, and cannot chmod */
    DEMAND_GRANT,       /* `user` has all of `rights` at once */
    DEMAND_STICKY,      /* if anyone can write it */
};

/* It owns `owners` and `user`. What its kind does not use is zero. */
struct demand {
    enum demand_kind kind;
    const struct object *object; /* good only as long as the result that it came from */
    struct owners owners;
    bool asserted; /* --owner named them; they are not merely trusted */
    struct site *site;
    mode_t required, forbidden;
    struct user user;
    unsigned rights;
};

/* Start from all zeros. */
struct demands {
    struct demand *items;
    size_t count;
};

/* Adds those of a result. Returns false if no change of owners, modes and ACLs is sure to do. */
bool demands_gather(struct demands *demands, const struct subject *subject,
                    const struct check_result *result);
/* Adds a copy. */
void demands_add(struct demands *demands, struct demand demand);
/* Whether one of them asks the same, of whatever object. */
bool demands_include(const struct demands *demands, const struct demand *demand);
void demands_release(struct demands *demands);
