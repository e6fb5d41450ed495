/* A path that is being checked, and the answer to one question about it. */
#pragma once

#include "access/strategy.h"
#include "check/request.h"

/* Changes the facts about an object to what they would be once a planned fix had been run. */
struct overlay {
    void (*apply)(const void *context, struct object *object);
    const void *context;
};

/* One path, as it was found. Every answer about it comes from these same facts. */
struct subject {
    const char *path; /* as the user would write it */
    const struct check_request *request;
    const struct user *user; /* that of the request or, for --all-but, each of the others in turn */
    const struct user *caller;
    const struct overlay *overlay; /* or NULL */
    const struct protections *protections;

    const struct walk *walk;     /* to what the path leads to */
    const struct walk *entry;    /* to its last name, even if that is a link */
    const struct walk *cwd_walk; /* from / to the current directory, or NULL */
    size_t steps_allowed;        /* this many first steps are known to let the user pass */
    bool needs_recovery;
    bool is_rule;           /* it stands for all that a rule, list or policy has named */
    bool is_unmatched_glob; /* so its wildcards are no names that could be made */
    bool is_link_in_tree;   /* and so only --absent is asked of it */

    size_t serial;   /* counts the paths that were named; a tree has that of its top */
    const char *top; /* of the tree that it lies in, or NULL */
    size_t top_step; /* the step that searches that top */
};

enum status {
    STATUS_OK,
    STATUS_WARN,
    STATUS_ERROR,
};

enum code {
    CODE_OK,
    CODE_MISSING,
    CODE_DENIED,
    CODE_ALLOWED,
    CODE_MISMATCH,
    CODE_INSECURE,
    CODE_UNCERTAIN,
    CODE_NEEDS_RECOVERY,
    CODE_OS_ERROR,
    CODE_NOTHING_CHECKED,
    CODE_OWNERS_LOST,
    CODE_NO_SPACE,
};

enum {
    SQLITE_SIDE_FILES = 3,
    MAX_INTERPRETERS = 6, /* the kernel's limit */
};

/* A part of a mode or ACL that lets somebody in, against --all-but. */
struct grant_source {
    char *path;
    enum rule rule;
    uint32_t id; /* of the user or group that the rule is about */
};

/* It points into its subject, and must not outlive it. */
struct check_result {
    const struct question *question;
    const struct walk *walk; /* whichever of the subject's walks was evaluated */
    enum status status;
    enum code code;
    int errnum;             /* what a real attempt would give, or 0 */
    int stopped_by;         /* the errno that remains once all blockers are gone, or 0 */
    struct verdict verdict; /* for `secure`, the blockers are the weak points */
    bool creatable;         /* for CODE_MISSING */

    const char *link_refusal;  /* why `save` would not follow the link among the blockers */
    struct object *side_files; /* for `sqlite`: SQLITE_SIDE_FILES of them, or NULL */
    struct walk *interpreters; /* for `run`: MAX_INTERPRETERS of them, or NULL */
    char *cause;               /* words for `details`, where blockers do not say enough */

    /* For a failed --all-but: who gets in, and through what. */
    struct users allowed_users;
    struct grant_source *grant_sources;
    size_t grant_source_count;

    /* These are filled in only for a result that is shown. */
    struct choice choice; /* for a `save` that would succeed */
    char *details;
    char *expected, *actual; /* for CODE_MISMATCH */
};

/* With NULL, these do nothing. */
void overlay_apply(const struct overlay *overlay, struct object *object);
void overlay_apply_walk(const struct overlay *overlay, struct walk *walk);

/* Whether the walk was a real attempt by the user who is asked about. */
bool subject_is_about_caller(const struct subject *subject);
/* Whether it is a denial under --all-but, and so about the object by whichever path. */
bool question_is_all_but(const struct subject *subject, const struct question *question);
/* Visits each object that the result depends on, some more than once. */
void result_each_object(const struct subject *subject, const struct check_result *result,
                        void (*visit)(void *context, const struct object *object), void *context);
/* Whether it makes the run fail. */
bool result_fails(const struct check_result *result, bool strict);
const char *status_name(enum status status);
const char *code_name(enum code code);
/* Records that the caller could not get to the end of `walk`, so that nothing is known beyond. */
void result_note_hidden(struct check_result *result, const struct walk *walk);
/* The code for a path that could not be examined, for the reason `errnum`. */
enum code code_for_failure(int errnum);
void check_result_release(struct check_result *result);
