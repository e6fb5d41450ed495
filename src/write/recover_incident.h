/* Taking one interrupted write through src/recover on behalf of a target: locks, and reports. */
#pragma once

#include "recover/incident.h"
#include "write/set.h"

enum recovery_result {
    RECOVERY_FAILED, /* `start` has the error */
    RECOVERY_DONE,
    RECOVERY_OVERTAKEN, /* another run has got further with it, so it must be looked at again */
    RECOVERY_DEFERRED,  /* nothing was touched, and the evidence stays for now */
};

struct incident incident_for(const struct target *target);
/*
 * If the incident is local, `start` is locked; otherwise no target of `set` is. If `has_input`,
 * whole new content supersedes a member that cannot go back.
 */
enum recovery_result recover_incident(struct set *set, struct update *start,
                                      struct incident *incident, bool has_input);
/* Records errno as the reason why the interrupted write cannot even be looked at. */
void recovery_fail_to_look(struct target *target);
/* For a dry run of a write. Returns false. */
bool recovery_fail_to_predict(struct error *error);

enum logged {
    LOGGED_NOT,
    LOGGED_RESOLVED,
    LOGGED_REPORTED, /* by a dry run */
    LOGGED_FAILED,
};

/* What --recover has done about the write of which this was a member, or the record. */
enum logged recovery_log_find(const struct context *context, const char *directory,
                              const char *name);
void recovery_log_release(struct context *context);
