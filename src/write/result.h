/* What a write did, and what it has to say on the way. */
#pragma once

#include "access/strategy.h"
#include "base/bytes.h"
#include "base/error.h"

enum action {
    ACTION_NONE,
    ACTION_CREATED,
    ACTION_REPLACED,
    ACTION_APPENDED,
    ACTION_LINKED,
    ACTION_REMOVED,
    ACTION_UNCHANGED,
    ACTION_RECOVERED,
};

enum warning_code {
    WARNING_IDENTITY_CHANGED,
    WARNING_CAPABILITIES_DROPPED,
    WARNING_MODE_BITS_DROPPED,
    WARNING_NOT_RECOVERABLE,
    WARNING_RECOVERED,
    WARNING_UNDO_DROPPED,
    WARNING_UNDO_LEFT,
    WARNING_NO_LOCK,
    WARNING_NO_DIRECTORY_SYNC,
    WARNING_LOCAL_LOCK,
    WARNING_DISCARDED,
    WARNING_SCRIPT_RUNNING,
    WARNING_ON_ROLLBACK_FAILED,
    WARNING_DIRECTORY_STAYS,
};

struct warning {
    enum warning_code code;
    char *message;
};

struct warnings {
    struct warning *items;
    size_t count;
};

/* What a failed write has left of its target, beyond what the error's code says. */
enum aftermath {
    AFTERMATH_UNTOUCHED,
    AFTERMATH_ALTERED, /* by something else, while we were at work */
    AFTERMATH_ROLLED_BACK,
    AFTERMATH_CONTENT_BACK, /* rolled back, but for some of its identity */
};

/* Of one target. */
struct write_result {
    char *path; /* NULL if the run failed before it had one */
    enum action action;
    struct choice choice;
    off_t bytes;
    bool durable;
    bool has_file;
    struct attributes file;
    bool is_directory;
    char *link;              /* the text that was asked for, or NULL */
    char *resolved, *backup; /* or NULL */
    char *sha256;            /* or NULL */
    struct bytes diff;
    struct warnings warnings;

    struct error error;
    bool error_is_shared; /* the set failed as a whole, and this is one copy of its error */
    bool error_was_told;  /* in full, in the result of another member */
    char *current_sha256; /* with target_mismatch */
    enum aftermath aftermath;
};

struct write_results {
    struct write_result *members; /* in the order in which they were named */
    size_t count;
    bool decided; /* a stop signal came too late to decide the outcome, if one came */
};

enum news {
    NEWS_DECISION,
    NEWS_NOTICE,
    NEWS_WARNING,
    NEWS_CHANGE, /* a warning that recovery has changed a file, which even -q does not hide */
};

/* Hears what cannot wait for the results. */
struct observer {
    /* `path` is NULL for news of a whole set. Another thread may call this during a wait. */
    void (*tell)(void *context, enum news news, const char *path, const char *text);
    void (*bytes_read)(void *context, off_t bytes, bool ended); /* for a single target */
    void (*files_done)(void *context, const char *verb, size_t done,
                       size_t total); /* for several */
    bool hears_notices;
    void *context;
};

const char *action_name(enum action action);
const char *warning_name(enum warning_code code);
/* Leaves `from` empty. */
void warnings_move(struct warnings *to, struct warnings *from);
void warnings_release(struct warnings *warnings);
void results_add(struct write_results *results, struct write_result result);
void write_results_release(struct write_results *results);
