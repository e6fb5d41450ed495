/*
 * One interrupted write, and the recovery from it:
 *
 *     incident_of_marker or incident_of_file   scan.h     finds the members
 *     the caller locks them, and sets `at`
 *     incident_classify, incident_decide       apply.h    changes nothing
 *     incident_resolve                         apply.h    puts the files right, and commits
 *     incident_clean_up                        cleanup.h  removes the evidence
 *
 * That is the order of a write, so a recovery can be killed at any point and run again.
 */
#pragma once

#include "recover/decide.h"
#include "recover/evidence.h"

struct member {
    const struct record_member *entry;
    struct directory *directory; /* NULL if it was not found */
    bool enrolled;               /* its marker leads to the record, so it may be touched */
    struct location *at;         /* the caller's, for one that is enrolled */
    char *path;

    struct journal_file marker;
    uid_t author; /* who left the marker */
    struct undo_copy copy;

    struct member_state *state;
    char *obstacle; /* why it cannot be restored, as a clause on its path; or NULL */
    char *hint;     /* what would help, or NULL */
    bool is_moot;   /* the file that was being written is gone, and nothing of that is left */
    bool resolved;
    struct attributes wanted; /* if `has_wanted`: what it should now have */
    bool has_wanted;
    bool attributes_changed;      /* though its content has stayed */
    char *saved_edit, *saved_old; /* paths, or NULL */
};

struct incident {
    struct journal *journal;
    const struct member_ops *const *ops; /* by enum member_kind */
    struct situation situation;

    struct found_marker start; /* from which it was found; none for a file that was written alone */
    struct found_record record;
    struct record_member only; /* the entry of the start, where no record gives one */
    struct temp_name only_kept_name;
    const char *noun; /* "record", "marker", "undo copy" or "mark" */
    char *path;       /* of that */
    uid_t author;
    time_t when;

    struct member *members;
    struct member_state *states;
    size_t count;
    bool
        is_local; /* its only member is the file where the run began, which the caller has locked */
    enum decision decision;
    bool failed;
    char *objection; /* why it is incomplete, or has failed, as a clause; or NULL */
    char **notes;    /* of files that are left under other names */
    size_t note_count;
};

/* What recovery does with one kind of member. All are called with the member locked. */
struct member_ops {
    /* Sets the condition, `can_restore`, and an obstacle unless that is true. */
    int (*classify)(struct incident *incident, struct member *member);
    /* Makes a member that stays whole and lasting. */
    int (*keep)(struct incident *incident, struct member *member);
    int (*undo)(struct incident *incident, struct member *member);
    /* These set `saved_edit` and `saved_old`, if there is anything to save. */
    int (*save_edit)(struct incident *incident, struct member *member);
    int (*save_old)(struct incident *incident, struct member *member);
    /* What a write that stands has left to do, after the commit. It may be NULL. */
    int (*complete)(struct incident *incident, struct member *member);
};

struct incident incident_new(struct journal *journal, const struct member_ops *const ops[],
                             enum recovery_mode mode);
PRINTF_LIKE(2, 3) void incident_note(struct incident *incident, const char *format, ...);
bool incident_has_step(const struct incident *incident, enum recovery_step step);
bool incident_changes_files(const struct incident *incident);
void incident_drop_members(struct incident *incident);
void incident_release(struct incident *incident);
