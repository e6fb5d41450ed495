/*
 * Why a run failed. Inner code fills a `struct error` and returns false; only src/cli prints it.
 * The first failure recorded stands, so a clean-up that also fails never hides the cause.
 */
#pragma once

#include "base/memory.h"

#include <stdbool.h>

enum exit_status {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_LOOK_AGAIN = 3,
    EXIT_REJECTED = 4,
    EXIT_NOT_DURABLE = 5,
    EXIT_MAYBE_MIXED = 6,
    EXIT_CHANGED = 7, /* under --exit-code */
};

/* Each code with its public name and its exit status. */
#define ERROR_CODES(X)                                                 \
    X(PERMISSION_DENIED, "permission_denied", EXIT_FAILED)             \
    X(PARENT_MISSING, "parent_missing", EXIT_FAILED)                   \
    X(NOT_REGULAR, "not_regular", EXIT_FAILED)                         \
    X(SYMLINK_REFUSED, "symlink_refused", EXIT_FAILED)                 \
    X(NOT_BENEATH, "not_beneath", EXIT_FAILED)                         \
    X(ATOMIC_IMPOSSIBLE, "atomic_impossible", EXIT_FAILED)             \
    X(NO_SPACE, "no_space", EXIT_FAILED)                               \
    X(NO_LOCK, "no_lock", EXIT_FAILED)                                 \
    X(INPUT_FAILED, "input_failed", EXIT_FAILED)                       \
    X(BACKUP_FAILED, "backup_failed", EXIT_FAILED)                     \
    X(INPLACE_WRITE_FAILED, "inplace_write_failed", EXIT_FAILED)       \
    X(INPLACE_TRUNCATE_FAILED, "inplace_truncate_failed", EXIT_FAILED) \
    X(TOO_MANY_FILES, "too_many_files", EXIT_FAILED)                   \
    X(ABORTED, "aborted", EXIT_FAILED)                                 \
    X(IO, "io_error", EXIT_FAILED)                                     \
    X(INTERRUPTED, "interrupted", EXIT_FAILED)                         \
    X(USAGE, "usage", EXIT_USAGE)                                      \
    X(EXISTS, "exists", EXIT_LOOK_AGAIN)                               \
    X(TARGET_MISSING, "target_missing", EXIT_LOOK_AGAIN)               \
    X(TARGET_MISMATCH, "target_mismatch", EXIT_LOOK_AGAIN)             \
    X(LOCK_TIMEOUT, "lock_timeout", EXIT_LOOK_AGAIN)                   \
    X(TARGET_CHANGED, "target_changed", EXIT_LOOK_AGAIN)               \
    X(TARGET_UNLINKED, "target_unlinked", EXIT_LOOK_AGAIN)             \
    X(IN_USE, "in_use", EXIT_LOOK_AGAIN)                               \
    X(AMBIGUOUS, "ambiguous", EXIT_LOOK_AGAIN)                         \
    X(NOT_TEXT, "not_text", EXIT_LOOK_AGAIN)                           \
    X(EMPTY_INPUT, "empty_input", EXIT_REJECTED)                       \
    X(TOO_LARGE, "too_large", EXIT_REJECTED)                           \
    X(TOO_SMALL, "too_small", EXIT_REJECTED)                           \
    X(BAD_INPUT, "bad_input", EXIT_REJECTED)                           \
    X(NO_CHANGE, "no_change", EXIT_REJECTED)                           \
    X(INPUT_MISMATCH, "input_mismatch", EXIT_REJECTED)                 \
    X(PRODUCER_FAILED, "producer_failed", EXIT_REJECTED)               \
    X(COMMAND_FAILED, "command_failed", EXIT_REJECTED)                 \
    X(VALIDATION_FAILED, "validation_failed", EXIT_REJECTED)           \
    X(VERIFICATION_FAILED, "verification_failed", EXIT_REJECTED)       \
    X(SYNC_FAILED, "sync_failed", EXIT_NOT_DURABLE)                    \
    X(NEEDS_RECOVERY, "needs_recovery", EXIT_MAYBE_MIXED)              \
    X(STREAM_FAILED, "stream_failed", EXIT_MAYBE_MIXED)

#define AS_ENUMERATOR(id, name, status) ERROR_##id,
enum error_code {
    ERROR_NONE,
    ERROR_CODES(AS_ENUMERATOR)
};
#undef AS_ENUMERATOR

struct error {
    enum error_code code;
    int errnum;      /* 0 if no system call is at fault */
    char *message;   /* "what failed: why", not yet escaped */
    char *hint;      /* or NULL */
    int exit_status; /* of the command or script that failed, or 0 */
};

/* All three return false, so that a caller can `return fail(...)`. */
#define fail(...) (error_set(__VA_ARGS__), false)
/* Adds ": " and the text of errno to the message. */
#define fail_errno(...) (error_set_errno(__VA_ARGS__), false)
/* As fail_errno, but a full disk or a refusal gets its own code in place of the one given. */
#define fail_system(error, code, ...) fail_errno(error, error_classify(code), __VA_ARGS__)

PRINTF_LIKE(4, 5)
void error_set(struct error *error, enum error_code code, int errnum, const char *format, ...);
PRINTF_LIKE(3, 4)
void error_set_errno(struct error *error, enum error_code code, const char *format, ...);
enum error_code error_classify(enum error_code otherwise);
PRINTF_LIKE(2, 3) void error_hint(struct error *error, const char *format, ...);
void error_clear(struct error *error);
struct error error_copy(const struct error *error);

bool errno_is_refusal(int errnum);
bool errno_is_no_space(int errnum);

const char *error_name(enum error_code code);
enum exit_status error_exit_status(enum error_code code);
/* "EACCES", or NULL for 0. */
const char *errno_name(int errnum);
