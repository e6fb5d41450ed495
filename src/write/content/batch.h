/*
 * --batch: a whole change as one JSON array, as schema/batch.schema.json describes it. Nothing of
 * it counts unless all of it is valid, so input that is cut short cannot pass.
 */
#pragma once

#include "write/context.h"
#include "write/request.h"

struct batch_entry {
    char *path;
    struct own_request *request;
};

/* Start from all zeros. */
struct batch {
    struct batch_entry *entries;
    size_t count;
};

bool batch_read(int fd, struct bytes *text, struct error *error);
/* Each entry's request starts as `part`. */
bool batch_parse(const struct bytes *text, const struct write_request *part,
                 struct context *context, struct batch *batch, struct error *error);
void batch_release(struct batch *batch);
