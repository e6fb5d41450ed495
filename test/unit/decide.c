/* The table of what recovery does, and the promises that hold for every row that it could have. */
#include "table.h"

#include "recover/decide.h"

#define OLD {CONDITION_OLD, .can_restore = true}
#define NEW {CONDITION_NEW, .can_restore = true}
#define TORN {CONDITION_TORN, .can_restore = true}
#define EDITED {CONDITION_EDITED, .can_restore = true}
#define EXTENDED {CONDITION_EXTENDED, .can_restore = true}
#define NEW_FOR_GOOD {CONDITION_NEW, .can_restore = false}
#define TORN_FOR_GOOD {CONDITION_TORN, .can_restore = false}
#define UNKNOWN {CONDITION_UNKNOWN, .can_restore = false}
#define WITH_SUCCESSOR(condition) {condition, true, .has_successor = true}

#define PLAIN {RECOVERY_MODE_PLAIN, .pending = true}
#define UNVERIFIED {RECOVERY_MODE_PLAIN, .pending = true, .needs_commit = true}
#define FORCE {RECOVERY_MODE_FORCE, .pending = true}
#define STEPS(first, second) {RECOVERY_STEP_##first, RECOVERY_STEP_##second}

enum {
    MEMBERS = 2
};

static const struct row {
    const char *name;
    struct situation situation;
    struct member_state members[MEMBERS];
    enum decision decision;
    enum recovery_step steps[MEMBERS];
} rows[] = {
    {"all old", PLAIN, {OLD, OLD}, DECISION_ROLL_BACK, STEPS(KEEP, KEEP)},
    {"all new", PLAIN, {NEW, NEW}, DECISION_KEEP_NEW, STEPS(KEEP, KEEP)},
    {"all new, with no way back", PLAIN, {NEW, NEW_FOR_GOOD}, DECISION_KEEP_NEW, STEPS(KEEP, KEEP)},
    {"all new, and a log has grown", PLAIN, {NEW, EXTENDED}, DECISION_KEEP_NEW, STEPS(KEEP, KEEP)},
    {"all new, unverified", UNVERIFIED, {NEW, NEW}, DECISION_ROLL_BACK, STEPS(RESTORE, RESTORE)},
    {"unverified, and a log has grown",
     UNVERIFIED,
     {NEW, EXTENDED},
     DECISION_REFUSE,
     STEPS(LEAVE, BLOCK)},
    {"a mix", PLAIN, {NEW, OLD}, DECISION_ROLL_BACK, STEPS(RESTORE, KEEP)},
    {"torn", PLAIN, {NEW, TORN}, DECISION_ROLL_BACK, STEPS(RESTORE, RESTORE)},
    {"edited", PLAIN, {TORN, EDITED}, DECISION_REFUSE, STEPS(LEAVE, BLOCK)},
    {"torn, with no way back", PLAIN, {NEW, TORN_FOR_GOOD}, DECISION_REFUSE, STEPS(LEAVE, BLOCK)},
    {"edited, by force", FORCE, {NEW, EDITED}, DECISION_ROLL_BACK, STEPS(RESTORE, DISPLACE)},
    {"unknown, by force", FORCE, {NEW, UNKNOWN}, DECISION_ROLL_BACK_PART, STEPS(RESTORE, ABANDON)},
    {"all new, by force", FORCE, {NEW, NEW}, DECISION_KEEP_NEW, STEPS(KEEP, KEEP)},
    {"edited, with new content",
     PLAIN,
     {NEW, WITH_SUCCESSOR(CONDITION_EDITED)},
     DECISION_ROLL_BACK,
     STEPS(RESTORE, SUPERSEDE)},
    {"torn, with new content",
     PLAIN,
     {OLD, WITH_SUCCESSOR(CONDITION_TORN)},
     DECISION_ROLL_BACK,
     STEPS(KEEP, RESTORE)},
    {"new content for only one edit",
     PLAIN,
     {EDITED, WITH_SUCCESSOR(CONDITION_EDITED)},
     DECISION_REFUSE,
     STEPS(BLOCK, LEAVE)},
    {"a directory is missing, even by force",
     {RECOVERY_MODE_FORCE, .pending = true, .incomplete = true},
     {NEW, UNKNOWN},
     DECISION_REFUSE,
     STEPS(LEAVE, LEAVE)},
    {"discarded",
     {RECOVERY_MODE_DISCARD, .pending = true, .incomplete = true},
     {TORN, UNKNOWN},
     DECISION_DISCARD,
     STEPS(KEEP, KEEP)},
    {"over, and edited since",
     {RECOVERY_MODE_FORCE, .needs_commit = true},
     {NEW, EDITED},
     DECISION_CLEAN_UP,
     STEPS(KEEP, RETIRE)},
    {"over",
     {RECOVERY_MODE_PLAIN, .needs_commit = true},
     {NEW, NEW},
     DECISION_CLEAN_UP,
     STEPS(KEEP, KEEP)},
    {"over, it seems, with a mix",
     {RECOVERY_MODE_PLAIN, .pending = false},
     {NEW, OLD},
     DECISION_CLEAN_UP,
     STEPS(RETIRE, KEEP)},
    {"over, it seems, and torn",
     {RECOVERY_MODE_PLAIN, .pending = false},
     {NEW, TORN},
     DECISION_CLEAN_UP,
     STEPS(RETIRE, LEAVE)},
    {"over, for want of a record",
     {RECOVERY_MODE_PLAIN, .in_doubt = true},
     {NEW, UNKNOWN},
     DECISION_CLEAN_UP,
     STEPS(RETIRE, LEAVE)},
    {"over, it seems, and perhaps torn",
     {RECOVERY_MODE_PLAIN, .pending = false},
     {OLD, EDITED},
     DECISION_CLEAN_UP,
     STEPS(KEEP, LEAVE)},
};

static void check_row(const void *data)
{
    const struct row *row = data;
    struct member_state members[] = {row->members[0], row->members[1]};
    assert_int_equal(decide(row->situation, members, MEMBERS), row->decision);
    for (size_t i = 0; i < MEMBERS; i++)
        assert_int_equal(members[i].step, row->steps[i]);
}

static const struct mode_row {
    const char *name;
    enum recovery_mode mode;
} promises[] = {
    {"plain", RECOVERY_MODE_PLAIN},
    {"force", RECOVERY_MODE_FORCE},
};

static void check_member(struct situation situation, enum decision decision,
                         struct member_state member)
{
    const bool is_new = member.condition == CONDITION_NEW || member.condition == CONDITION_EXTENDED;
    if (step_changes_file(member.step))
        assert_true(member.can_restore && situation.pending && decision != DECISION_REFUSE);
    /* Nobody's edit is overwritten unsaved, or unasked. */
    if (member.step == RECOVERY_STEP_RESTORE)
        assert_true(member.condition == CONDITION_NEW || member.condition == CONDITION_TORN);
    if (member.step == RECOVERY_STEP_DISPLACE || member.step == RECOVERY_STEP_ABANDON)
        assert_int_equal(situation.mode, RECOVERY_MODE_FORCE);
    /* The way back goes only from a file that is whole, and in step with the others. */
    if (member.step == RECOVERY_STEP_KEEP && situation.pending)
        assert_true(decision == DECISION_KEEP_NEW ? is_new && !situation.needs_commit
                                                  : member.condition == CONDITION_OLD);
    if (member.step == RECOVERY_STEP_KEEP)
        assert_true(is_new || member.condition == CONDITION_OLD);
    if (member.step == RECOVERY_STEP_ABANDON)
        assert_int_equal(decision, DECISION_ROLL_BACK_PART);
}

static void check_promises(const void *data)
{
    enum {
        STATES = (CONDITION_EDITED + 1) * 4
    };
    for (unsigned n = 0; n < 16 * STATES * STATES; n++) {
        const struct situation situation = {((const struct mode_row *)data)->mode, n & 1, n & 2,
                                            n & 4, n & 8};
        struct member_state members[MEMBERS];
        for (unsigned i = 0, rest = n / 16; i < MEMBERS; i++, rest /= STATES)
            members[i] = (struct member_state){(enum condition)(rest % STATES / 4), rest & 1,
                                               .has_successor = rest & 2};
        const enum decision decision = decide(situation, members, MEMBERS);
        for (size_t i = 0; i < MEMBERS; i++)
            check_member(situation, decision, members[i]);
    }
}

int main(void)
{
    const struct table tables[] = {TABLE(rows, check_row), TABLE(promises, check_promises)};
    return run_tables("decide", tables, COUNT_OF(tables));
}
