/* What a write did, and what it has to say on the way. */
#pragma once

#include "access/strategy.h"
#include "base/digest.h"
#include "base/error.h"

enum action {
    ACTION_NONE,
    ACTION_CREATED,
    ACTION_REPLACED,
    ACTION_APPENDED,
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
};

struct warning {
    enum warning_code code;
    char *message;
};

struct attributes {
    mode_t mode; /* permission bits */
    uid_t uid;
    gid_t gid;
};

struct write_result {
    enum action action;
    struct choice choice;
    off_t bytes;
    bool durable;
    bool has_file;
    struct attributes file;
    char *resolved, *backup; /* or NULL */
    struct digest sha256;

    struct warning *warnings;
    size_t warning_count;

    struct error error;
    struct digest current_sha256; /* with target_mismatch */
    int exit_status;              /* of the command or script that failed, or 0 */

    bool committed; /* the commit began, so a stop signal no longer decides the outcome */
    bool rolled_back;
};

enum news {
    NEWS_DECISION,
    NEWS_WAITING,
    NEWS_WARNING,
};

/* Hears what cannot wait for the result. */
struct observer {
    void (*tell)(void *context, enum news news, const char *text);
    void (*progress)(void *context, off_t bytes);
    void (*input_ended)(void *context, off_t bytes);
    void *context;
};

const char *action_name(enum action action);
const char *warning_name(enum warning_code code);
struct attributes attributes_of(const struct node *node);
bool attributes_equal(struct attributes a, struct attributes b);
void write_result_release(struct write_result *result);
