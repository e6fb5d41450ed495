/* Waiting for a lock: one blocking call, one timeout for the whole run, and one notice. */
#pragma once

#include "write/target.h"

struct wanted_lock {
    int fd;
    enum lock_kind kind;
    bool shared;
    bool held_by_runs; /* only other runs of ours can hold it, so nobody is looked for */
};

/* A lock has been found busy. Starts the clock if need be, and says whether there is time left. */
bool lock_deadline_lasts(struct lock_deadline *lock_deadline);
/* Fails with EWOULDBLOCK at the deadline, and with EINTR on a stop signal. */
MUST_USE int wait_for_lock(const struct target *target, struct wanted_lock lock);
/* After a wait that has reached the deadline, or been stopped. Returns false. */
bool fail_waiting(struct target *target, struct wanted_lock lock);
