#include "recover/describe.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

PRINTF_LIKE(2, 3) static void say(struct bytes *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = text_vformat(format, arguments);
    va_end(arguments);
    bytes_add(out, text, strlen(text));
}

static char *finish(struct bytes *out)
{
    bytes_add(out, "", 1);
    return TAKE(out->data);
}

/* A mark has no owner or time of its own. */
static void introduce(struct bytes *out, const struct incident *incident, const char *verb)
{
    say(out, "%s an interrupted write", verb);
    if (incident->count > 1)
        say(out, " of %zu files", incident->count);
    if (incident->path == NULL)
        return;
    char when[sizeof "-2147483648-12-31 23:59:59 +0000"] = "an unknown time";
    struct tm fields;
    if (localtime_r(&incident->when, &fields) != NULL)
        (void)strftime(when, sizeof when, "%F %T %z", &fields);
    AUTO_FREE char *author = user_label(incident->author);
    say(out, ", which %s ran at %s, by the %s %s", author, when, incident->noun, incident->path);
}

static const char *summary_of(const struct incident *incident)
{
    switch (incident->decision) {
    case DECISION_REFUSE:
        return "it cannot be recovered unasked";
    case DECISION_DISCARD:
        return "it is discarded, and everything kept as it is";
    case DECISION_CLEAN_UP:
        return "it had not begun or was over, so only its working files go";
    case DECISION_KEEP_NEW:
        return "the new content is whole, and stays";
    case DECISION_ROLL_BACK_PART:
        return "the old content is restored only where that is possible";
    default:
        return incident_has_step(incident, RECOVERY_STEP_SUPERSEDE)
                   ? "what cannot go back is left for the new content, and the rest is old"
               : incident_changes_files(incident) ? "the old content is restored"
               : incident->count == 1 && incident->members[0].is_moot
                   ? "the file has been truncated or replaced since, and nothing of that append is "
                     "left"
                   : "the old content is whole, and stays";
    }
}

static const char *change_of(const struct member *member)
{
    return member_appears(member->entry->kind) ? "removed" : "restored";
}

char *incident_describe_outcome(const struct incident *incident)
{
    struct bytes out = {0};
    introduce(&out, incident, "dealt with");
    say(&out, ": %s", incident->failed ? "the recovery has not finished" : summary_of(incident));
    for (size_t i = 0; i < incident->count; i++) {
        const struct member *member = &incident->members[i];
        if (member->resolved && step_changes_file(member->state->step))
            say(&out, "; %s is %s", member->path, change_of(member));
        if (member->attributes_changed)
            say(&out, "; the mode and owner of %s are restored", member->path);
        if (member->saved_edit != NULL)
            say(&out, "; the later edit of %s is kept as %s", member->path, member->saved_edit);
        if (member->saved_old != NULL)
            say(&out, "; the old content of %s is kept as %s", member->path, member->saved_old);
    }
    return finish(&out);
}

char *incident_describe_plan(const struct incident *incident)
{
    static const char *const conditions[] = {
        [CONDITION_UNKNOWN] = "in an unknown state",
        [CONDITION_OLD] = "old",
        [CONDITION_NEW] = "new",
        [CONDITION_EXTENDED] = "edited by a later append",
        [CONDITION_TORN] = "torn",
        [CONDITION_EDITED] = "edited",
    };
    static const char *const steps[] = {
        [RECOVERY_STEP_LEAVE] = "would stay",
        [RECOVERY_STEP_KEEP] = "would stay",
        [RECOVERY_STEP_RETIRE] = "would stay",
        [RECOVERY_STEP_RESTORE] = "would be ",
        [RECOVERY_STEP_DISPLACE] = "would be saved, and then ",
        [RECOVERY_STEP_SUPERSEDE] = "would get the new content",
        [RECOVERY_STEP_ABANDON] = "could not be restored",
        [RECOVERY_STEP_BLOCK] = "would stop the recovery",
    };
    struct bytes out = {0};
    introduce(&out, incident, "a real run would first deal with");
    say(&out, ": %s", summary_of(incident));
    for (size_t i = 0; i < incident->count && incident->situation.pending &&
                       incident->decision != DECISION_DISCARD;
         i++) {
        const struct member *member = &incident->members[i];
        const enum recovery_step step = member->state->step;
        say(&out, "; %s is %s and %s%s", member->path, conditions[member->state->condition],
            steps[step], step_changes_file(step) ? change_of(member) : "");
    }
    return finish(&out);
}

void incident_explain_failure(const struct incident *incident, struct error *error)
{
    struct bytes out = {0};
    if (incident->count > 1)
        say(&out, "a write of %zu files was interrupted", incident->count);
    else
        say(&out, "a write was interrupted");
    const char *hint = NULL;
    bool can_force = incident->objection == NULL;
    if (incident->objection != NULL)
        say(&out, ", and %s", incident->objection);
    for (size_t i = 0; i < incident->count && incident->objection == NULL; i++) {
        const struct member *member = &incident->members[i];
        const enum recovery_step step = member->state->step;
        if (step != RECOVERY_STEP_BLOCK && step != RECOVERY_STEP_ABANDON)
            continue;
        say(&out, ", and %s %s", member->path,
            member->obstacle != NULL ? member->obstacle : "has been edited since");
        if (member->saved_old != NULL)
            say(&out, " (its old content is kept as %s)", member->saved_old);
        else if (incident->start.entry.name != NULL && member->copy.path != NULL)
            say(&out, " (its undo copy is %s)", member->copy.path);
        hint = member->hint != NULL ? member->hint : hint;
        can_force &= member->state->can_restore;
    }
    if (incident->path != NULL)
        say(&out, "; the %s is %s", incident->noun, incident->path);
    AUTO_FREE char *message = finish(&out);
    error_set(error, ERROR_NEEDS_RECOVERY, 0, "%s", message);
    const bool has_forced = incident->situation.mode == RECOVERY_MODE_FORCE;
    error_hint(
        error, "%s%s--recover=discard keeps everything as it is, and drops the old content%s",
        hint != NULL ? hint : "", hint != NULL ? "; " : "",
        can_force ? "; --recover=force saves the edit, and restores the old content"
        : has_forced || incident->objection != NULL
            ? ""
            : "; --recover=force restores what it can, and saves the rest of the old content");
}
