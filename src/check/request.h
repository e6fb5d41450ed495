/* What checkperm is asked about a path: the command line, or one line of a policy. */
#pragma once

#include "access/user.h"

enum need {
    NEED_READ,
    NEED_WRITE,
    NEED_APPEND,
    NEED_EXEC,
    NEED_CREATE,
    NEED_DELETE,
    NEED_SAVE,
    NEED_SQLITE,
};

enum file_type {
    TYPE_FILE,
    TYPE_DIRECTORY,
    TYPE_SYMLINK,
    TYPE_FIFO,
    TYPE_SOCKET,
    TYPE_DEVICE,
};

/* Public names, in the order of their enumerations and NULL-terminated. */
extern const char *const need_names[];
extern const char *const file_type_names[];

enum question_kind {
    ASK_NEED,
    ASK_DENY,
    ASK_TYPE,
    ASK_OWNER,
    ASK_MODE,
    ASK_MAX_MODE,
    ASK_MIN_MODE,
    ASK_SECURE,
    ASK_COMPLETE, /* never asked for: it names a failure to find the paths to check */
};

/* Of the members after `name`, only the one that suits the kind is set. */
struct question {
    enum question_kind kind;
    char name[sizeof "deny:sqlite"];
    enum need need;
    enum file_type type;
    struct owner owner;
    mode_t file_mode, directory_mode; /* a symbolic X makes them differ */
};

struct pattern {
    char *glob;
    bool matches_path; /* below the top of the tree; otherwise it matches the name */
};

struct patterns {
    struct pattern *items;
    size_t count;
};

/* Start from all zeros. */
struct check_request {
    struct question *questions;
    size_t question_count;
    bool implied; /* nothing was asked, so the questions are the default ones */

    struct user user;
    char *user_name; /* or NULL */
    bool user_is_caller;

    bool optional, recursive, one_file_system;
    struct patterns include, exclude;
    unsigned only_types; /* a bit for each file_type, or 0 for all */

    const char *policy; /* where it was asked, or NULL for the command line */
    size_t line;
};

/* Adds a question, unless it is a need or a denial that is there already. */
void request_ask(struct check_request *request, struct question question);
/* Whether any question is about access, and so depends on ACLs and mounts. */
bool request_is_about_access(const struct check_request *request);
/* Whether any question depends on the directories above the current one. */
bool request_starts_at_root(const struct check_request *request);
void check_request_release(struct check_request *request);

void patterns_add(struct patterns *patterns, const char *glob);
bool patterns_match(const struct patterns *patterns, const char *name, const char *relative_path);

enum file_type file_type_of(mode_t mode);
