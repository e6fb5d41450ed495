#include "recover/decide.h"

/* What the members show of a write that is not pending. */
struct ending {
    bool any_new;
    bool in_doubt;
};

static bool is_new(enum condition condition)
{
    return condition == CONDITION_NEW || condition == CONDITION_EXTENDED;
}

static enum recovery_step step_back(enum recovery_mode mode, struct member_state member)
{
    const bool is_ours = member.condition == CONDITION_NEW || member.condition == CONDITION_TORN;
    if (member.condition == CONDITION_OLD)
        return RECOVERY_STEP_KEEP;
    if (is_ours && member.can_restore)
        return RECOVERY_STEP_RESTORE;
    if (member.has_successor)
        return RECOVERY_STEP_SUPERSEDE;
    if (mode != RECOVERY_MODE_FORCE)
        return RECOVERY_STEP_BLOCK;
    return member.can_restore ? RECOVERY_STEP_DISPLACE : RECOVERY_STEP_ABANDON;
}

/* A file that may be torn keeps its undo copy, and is then recovered alone. */
static enum recovery_step step_after_end(struct ending ending, enum condition condition)
{
    if (condition == CONDITION_OLD || is_new(condition))
        return ending.in_doubt && is_new(condition) ? RECOVERY_STEP_RETIRE : RECOVERY_STEP_KEEP;
    return condition == CONDITION_EDITED && ending.any_new && !ending.in_doubt
               ? RECOVERY_STEP_RETIRE
               : RECOVERY_STEP_LEAVE;
}

static enum recovery_step step_for(enum decision decision, enum recovery_mode mode,
                                   struct ending ending, struct member_state member)
{
    switch (decision) {
    case DECISION_ROLL_BACK:
        return step_back(mode, member);
    case DECISION_CLEAN_UP:
        return step_after_end(ending, member.condition);
    case DECISION_REFUSE:
        return RECOVERY_STEP_LEAVE;
    default:
        return RECOVERY_STEP_KEEP;
    }
}

enum decision decide(struct situation situation, struct member_state members[], size_t count)
{
    bool all_new = !situation.needs_commit;
    struct ending ending = {.in_doubt = situation.in_doubt};
    for (size_t i = 0; i < count; i++) {
        all_new &= is_new(members[i].condition);
        ending.any_new |= is_new(members[i].condition);
        /* A write that is over has left no mix, unless somebody has removed its flag. */
        ending.in_doubt |=
            members[i].condition == CONDITION_OLD || members[i].condition == CONDITION_TORN;
    }
    const enum decision aim = situation.mode == RECOVERY_MODE_DISCARD ? DECISION_DISCARD
                              : !situation.pending                    ? DECISION_CLEAN_UP
                              : situation.incomplete                  ? DECISION_REFUSE
                              : all_new                               ? DECISION_KEEP_NEW
                                                                      : DECISION_ROLL_BACK;
    bool blocked = false;
    bool abandoned = false;
    for (size_t i = 0; i < count; i++) {
        members[i].step = step_for(aim, situation.mode, ending, members[i]);
        blocked |= members[i].step == RECOVERY_STEP_BLOCK;
        abandoned |= members[i].step == RECOVERY_STEP_ABANDON;
    }
    for (size_t i = 0; blocked && i < count; i++)
        if (members[i].step != RECOVERY_STEP_BLOCK)
            members[i].step = RECOVERY_STEP_LEAVE;
    return blocked ? DECISION_REFUSE : abandoned ? DECISION_ROLL_BACK_PART : aim;
}

bool step_changes_file(enum recovery_step step)
{
    return step == RECOVERY_STEP_RESTORE || step == RECOVERY_STEP_DISPLACE;
}
