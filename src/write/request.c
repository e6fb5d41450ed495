#include "write/request.h"

#include <stdlib.h>

struct own_request *request_derive(const struct write_request *part, enum change change)
{
    struct own_request own = {.request = *part};
    struct write_request *request = &own.request;
    request->change = change;
    if (change != CHANGE_CONTENT) {
        request->validate = request->mode = NULL;
        request->append = request->mode_of_source = false;
    }
    if (change != CHANGE_CONTENT && change != CHANGE_LINK) {
        const bool needs_it =
            change == CHANGE_MAKE_DIRECTORY && part->existence == EXISTENCE_REQUIRED;
        request->existence = needs_it ? EXISTENCE_REQUIRED : EXISTENCE_ANY;
    }
    return copy_bytes(&own, sizeof own);
}

void own_request_free(struct own_request **own)
{
    if (*own != NULL) {
        bytes_release(&(*own)->request.content);
        free((*own)->link);
        free((*own)->mode);
    }
    free(TAKE(*own));
}
