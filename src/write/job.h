/* What every step of one write shares. A step that returns false has filled `error`. */
#pragma once

#include "write/request.h"
#include "write/result.h"

struct job {
    const struct write_request *request;
    const struct observer *observer;
    struct write_result *result;
    struct error *error; /* the result's */

    struct user caller;
    mode_t umask;
    int beneath_fd; /* held, so that its inode number stays its own */
    struct node beneath;

    double waiting_since; /* the first time a lock was busy; one timeout covers all waits */
    bool waited;          /* during this look at the target */
    bool told_of_wait;
};

/* A decision, for --verbose. */
PRINTF_LIKE(2, 3) void job_note(const struct job *job, const char *format, ...);
PRINTF_LIKE(3, 4) void job_warn(struct job *job, enum warning_code code, const char *format, ...);

/* Warns if the file has not ended up with the attributes that it should have. */
void job_warn_of_attributes(struct job *job, struct attributes wanted, struct attributes actual);

/* Fails if a stop signal has come. */
bool job_may_go_on(struct job *job);
/* The last chance to stop: after this, the commit is finished whatever signal comes. */
bool job_begin_commit(struct job *job);
/* Fails with target_changed, which makes the transaction look at the path again. */
bool job_look_again(struct job *job, const char *why);

/* These honour --no-sync. A directory that cannot be synced at all is a warning. */
MUST_USE int job_sync_file(const struct job *job, int fd);
MUST_USE int job_check_intact(const struct job *job, int fd);
MUST_USE int job_sync_directory(struct job *job, int directory, int neighbour);
/* Whether all that was synced so far is known to be on disk. */
bool job_syncs_hold(const struct job *job);

/* What --owner and --mode make of the attributes that the file would otherwise have. */
struct attributes job_attributes(const struct job *job, struct attributes otherwise);

/*
 * Turns the failure already recorded into needs_recovery: undoing the write failed, for `why` or
 * else errno.
 */
void job_fail_rollback(struct job *job, const char *why);
