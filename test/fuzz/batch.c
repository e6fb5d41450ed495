/* Any bytes give a message, or a batch that is one array to the library too, and no longer one when
 * cut. */
#include "write/content/batch.h"

#include <jansson.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void check_entry(const struct batch_entry *entry, const json_t *object)
{
    const struct write_request *request = &entry->request->request;
    const json_t *content = json_object_get(object, "content");
    require(entry->path[0] != '\0');
    require((request->change == CHANGE_REMOVE) == json_is_true(json_object_get(object, "remove")));
    require((request->change == CHANGE_LINK) == (json_object_get(object, "link") != NULL));
    require(content == NULL || (request->content.size == json_string_length(content) &&
                                memcmp(request->content.data, json_string_value(content),
                                       request->content.size) == 0));
}

static bool parses(const struct bytes *text)
{
    struct user caller = {0};
    struct context context = {.caller = &caller};
    AUTO(batch_release) struct batch batch = {0};
    AUTO(error_clear) struct error error = {0};
    if (!batch_parse(text, &WRITE_REQUEST_INIT, &context, &batch, &error)) {
        require(error.message != NULL);
        return false;
    }

    const char *start = memchr(text->data, '[', text->size);
    json_t *whole = json_loadb(start, text->size - (size_t)(start - text->data),
                               JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, NULL);
    require(json_is_array(whole) && json_array_size(whole) == batch.count);
    for (size_t i = 0; i < batch.count; i++)
        check_entry(&batch.entries[i], json_array_get(whole, i));
    json_decref(whole);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(bytes_release) struct bytes text = {copy_bytes(data, size), size, size};
    if (parses(&text)) {
        text.size = (size_t)((const char *)memrchr(text.data, ']', size) - text.data);
        require(!parses(&text));
    }
    return 0;
}
