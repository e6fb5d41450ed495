/* The need `sqlite`: all that SQLite touches to read and write a database. */
#pragma once

#include "check/result.h"

/* SQLite makes the path absolute and reads its links itself, and so needs the whole way from /. */
void may_reach_database(const struct subject *subject, struct check_result *result);
/* For a file or the place for one. Returns the errno that would remain without the blockers. */
int may_use_database(const struct subject *subject, struct check_result *result);
