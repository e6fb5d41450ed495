/*
 * From the evidence at one name to the whole interrupted write.
 *
 * A record only says where to look. A member is enrolled if its own marker leads to that very
 * record, and the record is used only if it leads back to the marker where the run began. So a run
 * in a copy of a tree never acts on the original, and a forged record reaches nobody else's file.
 */
#pragma once

#include "recover/incident.h"

/* Takes over the marker in `evidence`, and `record`, which is not live. */
MUST_USE int incident_of_marker(struct incident *incident, const struct location *at,
                                struct evidence *evidence, struct found_record *record);
/* For a file that was written alone, and is locked. Takes over `copy`, which is NULL for a mark. */
void incident_of_file(struct incident *incident, struct location *at, struct undo_copy *copy);
/* Looks at the member's marker again, now that it is locked. */
MUST_USE int member_enrol(struct incident *incident, struct member *member);
/* Whether no other run has dealt with it since it was found, or is doing so. */
bool incident_is_current(const struct incident *incident);
