/* Finding out what each member holds, and carrying out the decision. See recover/incident.h. */
#pragma once

#include "recover/incident.h"

/* After a failure of either, the incident's `objection` says what has failed. */
MUST_USE int incident_classify(struct incident *incident);
/* With every `has_successor` set. */
void incident_decide(struct incident *incident);
/*
 * Takes each member's step and syncs, and then removes the flag, unless the write stays unresolved.
 * A member that has been renamed back is closed, and so has lost its lock.
 */
MUST_USE int incident_resolve(struct incident *incident);
