/* RLIMIT_NOFILE, which bounds the size of a set. */
#pragma once

#include "write/context.h"

/* Raises the soft limit to the hard one, which it returns. Commands get the old one. */
rlim_t file_limit_raise(struct context *context);
/*
 * For a list that has `count` names so far: fails once they could never fit, before they cost much
 * memory. A short list passes, so that write/descriptors.h can say which limit would do.
 */
bool file_limit_allows(struct context *context, size_t count, struct error *error);
