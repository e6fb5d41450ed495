/* What checkperm is asked about a path: the command line, or one line of a policy. */
#pragma once

#include "base/pattern.h"
#include "check/user_cache.h"

enum need {
    NEED_READ,
    NEED_WRITE,
    NEED_APPEND,
    NEED_EXEC,
    NEED_CREATE,
    NEED_DELETE,
    NEED_SAVE,
    NEED_SQLITE,
    NEED_CONNECT,
    NEED_RUN,
    NEED_MKDIR,
    NEED_CHMOD,
};

/* Whether it can be met for a name that does not exist yet. */
static inline bool need_may_create(enum need need)
{
    return need == NEED_CREATE || need == NEED_SAVE || need == NEED_SQLITE || need == NEED_MKDIR;
}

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
    ASK_ABSENT,
    ASK_KNOWN_OWNER,
    ASK_STICKY,
    ASK_NO_CAPABILITIES,
    ASK_COMPLETE, /* never asked for: it names a failure to find the paths to check */
};

/* Any one of them will do. */
struct owners {
    struct owner *items;
    size_t count;
};

/* Of the members after `repeat`, only the one that suits the kind is set. */
struct question {
    enum question_kind kind;
    char name[sizeof "no-capabilities"];
    unsigned repeat; /* how many before it have the same name */
    enum need need;
    enum file_type type;
    struct owners owners;
    mode_t file_mode, directory_mode; /* a symbolic X makes them differ */
};

/* Start from all zeros. */
struct check_request {
    struct question *questions;
    size_t question_count;
    bool implied; /* nothing was asked, so the questions are the default ones */

    struct user_cache *user_cache; /* with the viewpoint: the host, --root or --pid */
    struct user user;
    char *user_name; /* or NULL */
    bool user_is_caller;

    /* With --all-but, the denials are about everybody but root and these users and groups. */
    const char *all_but; /* as it was written, or NULL */
    struct owners exempt;

    const char *label; /* or NULL */
    bool optional, require_match, recursive, one_file_system;
    struct patterns include, exclude;
    unsigned only_types; /* a bit for each file_type, or 0 for all */

    const char *policy; /* where it was asked, or NULL for the command line */
    size_t line;
};

/* Adds a question, unless it is a need or a denial that is there already. Takes over its owners. */
void request_ask(struct check_request *request, struct question question);
bool request_asks(const struct check_request *request, enum question_kind kind);
/* Whether it is asked for, or denied. */
bool request_names_need(const struct check_request *request, enum need need);
/* Whether any question is about access, and so depends on ACLs and mounts. */
bool request_is_about_access(const struct check_request *request);
/* Whether any question depends on the directories above the current one. */
bool request_starts_at_root(const struct check_request *request);
/* "CIS 6.1.3: mode /etc/shadow (audit.policy:12)", with the parts that there are. */
MUST_USE char *request_title(const struct check_request *request, const struct question *question,
                             const char *path);
void check_request_release(struct check_request *request);

/* Whether --include and --only-type let an object with this mode be checked. */
bool request_selects(const struct check_request *request, mode_t mode, struct candidate candidate);

void owners_add(struct owners *owners, struct owner owner);
bool owners_match(const struct owners *owners, uid_t uid, gid_t gid);
void owners_release(struct owners *owners);

enum file_type file_type_of(mode_t mode);
