#include "recover/incident.h"

#include "base/text.h"

#include <stdlib.h>

struct incident incident_new(struct journal *journal, const struct member_ops *const ops[],
                             enum recovery_mode mode)
{
    return (struct incident){journal, ops, {mode, .pending = true}, .record = FOUND_RECORD_INIT};
}

void incident_note(struct incident *incident, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    incident->notes = grow(incident->notes, incident->note_count, sizeof *incident->notes);
    incident->notes[incident->note_count++] = text_vformat(format, arguments);
    va_end(arguments);
}

bool incident_has_step(const struct incident *incident, enum recovery_step step)
{
    for (size_t i = 0; i < incident->count; i++)
        if (incident->states[i].step == step)
            return true;
    return false;
}

bool incident_changes_files(const struct incident *incident)
{
    return incident_has_step(incident, RECOVERY_STEP_RESTORE) ||
           incident_has_step(incident, RECOVERY_STEP_DISPLACE);
}

void incident_drop_members(struct incident *incident)
{
    for (size_t i = 0; i < incident->count; i++) {
        struct member *member = &incident->members[i];
        journal_file_release(&member->marker);
        undo_copy_release(&member->copy);
        free(member->path);
        free(member->obstacle);
        free(member->hint);
        free(member->saved_edit);
        free(member->saved_old);
    }
    free(TAKE(incident->members));
    free(TAKE(incident->states));
    incident->count = 0;
}

void incident_release(struct incident *incident)
{
    incident_drop_members(incident);
    strings_free(incident->notes, incident->note_count);
    found_marker_release(&incident->start);
    found_record_release(&incident->record);
    free(incident->path);
    free(incident->objection);
}
