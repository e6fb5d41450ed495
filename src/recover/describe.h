/* An interrupted write in words: one message, however many members it has. */
#pragma once

#include "recover/incident.h"

/* When it ran and as whom, and what recovery has done to each file that it has touched. */
MUST_USE char *incident_describe_outcome(const struct incident *incident);
/* The same, with what each member holds and what recovery would do to it. */
MUST_USE char *incident_describe_plan(const struct incident *incident);
/* Records why the write stays unresolved, and what would resolve it. */
void incident_explain_failure(const struct incident *incident, struct error *error);
