/*
 * The questions that checkperm answers, a file for each. A rule reads the facts in its subject and
 * changes nothing. An evaluate_*() function answers `result->question`, and sets all of the result
 * but the status and the texts. A may_*() function adds what is in the way to the result's verdict;
 * if it returns an int, that is the errno that would remain without those blockers, or 0.
 */
#pragma once

#include "check/result.h"

/* access.c: --need, and its reverse, --deny. */
void evaluate_access(const struct subject *subject, struct check_result *result);
/* The same question about another user. Release the result. */
struct check_result evaluate_access_as(struct subject subject, const struct user *user,
                                       const struct question *question);
/* What the needs `read`, `write`, `append` and `exec` ask of a directory. */
void may_use_directory(const struct user *user, const struct object *directory, enum need need,
                       struct verdict *verdict);
/* Whether the user could make the name that the walk did not find. */
bool could_create(const struct subject *subject, const struct walk *walk);
/*
 * For a need that is met: the one right, on one object, without which it could not be.
 * For `chmod` it is 0, since only owning the object counts.
 */
struct required_right {
    const struct object *object;
    unsigned right;
};
struct required_right required_right_of(const struct check_result *result);

/* all_but.c: --deny for everybody but root and the exempt. The worst answer for any user stands. */
void evaluate_all_but(const struct subject *subject, struct check_result *result);

/* exec.c: the need `exec`, which for a script includes reading it. */
void may_exec(const struct user *user, const struct walk *walk, struct verdict *verdict);
/*
 * The need `run`: execve(2) of the file and of each interpreter. If an interpreter is refused, the
 * blocker that says so is marked doubtful, and the interpreter's own blockers after it decide.
 */
int may_run(const struct subject *subject, struct check_result *result);

/* mkdir.c: `mkdir -p`, and then making a file in that directory. */
int may_make_directory(const struct subject *subject, struct check_result *result);

/* space.c: changes the answer for a need that the permissions allow, if there is no room. */
void evaluate_space(const struct subject *subject, struct check_result *result);

/* sqlite.c: SQLite makes the path absolute and reads links itself, so it needs the way from /. */
void may_reach_database(const struct subject *subject, struct check_result *result);
/* The database, or the place for one, and its journal, WAL and shared-memory files. */
int may_use_database(const struct subject *subject, struct check_result *result);

/* save.c: `safewrite PATH`, by the rules that the write itself uses. */
void may_save(const struct subject *subject, struct check_result *result);
/* How a write that is allowed would be made; STRATEGY_AUTO if that cannot be told. */
struct choice save_predict(const struct subject *subject);

/* secure.c: each weak point becomes a blocker, whose rule says who can change or swap the path. */
void evaluate_secure(const struct subject *subject, struct check_result *result);
/* Those who may: root first, then the asserted owners and the user. */
struct owners secure_trusted(const struct check_request *request);

/* assert.c: the type, owner, mode and capabilities, as the caller sees them. */
void evaluate_assertion(const struct subject *subject, struct check_result *result);
/* Answers for a path that the caller could not examine or list, for the reason `errnum`. */
void evaluate_unreadable(const struct subject *subject, int errnum, struct check_result *result);
/* The mode that a question about modes names for this object. */
mode_t asserted_mode(const struct question *question, const struct node *node);
/* Whether it is that of a directory which anyone can write, and which is not sticky. */
bool mode_wants_sticky(mode_t mode);
