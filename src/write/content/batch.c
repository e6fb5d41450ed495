#include "write/content/batch.h"

#include "base/fd.h"
#include "base/mode.h"
#include "base/text.h"
#include "fs/copy.h"
#include "write/file_limit.h"

#include <jansson.h>
#include <nettle/base64.h>
#include <stdlib.h>
#include <string.h>

enum {
    LARGEST_MIB = 256,
    LARGEST = LARGEST_MIB * 1024 * 1024
};

enum key {
    KEY_PATH,
    KEY_PATH_BASE64,
    KEY_CONTENT,
    KEY_CONTENT_BASE64,
    KEY_LINK,
    KEY_MODE,
    KEY_OWNER,
    KEY_IF_MATCH,
    KEY_REMOVE, /* from here on they are true or false, and false is as good as absent */
    KEY_APPEND,
    KEY_IF_MISSING,
    KEY_NO_CLOBBER,
    KEY_MUST_EXIST,
    KEY_LIMIT,
};

#define BIT(name) (1U << KEY_##name)
#define CHANGES (BIT(CONTENT) | BIT(CONTENT_BASE64) | BIT(LINK) | BIT(REMOVE))

static const struct {
    const char *name;
    unsigned conflicts; /* a pair need only be listed once */
} keys[KEY_LIMIT] = {
    [KEY_PATH] = {"path", BIT(PATH_BASE64)},
    [KEY_PATH_BASE64] = {"path_base64", 0},
    [KEY_CONTENT] = {"content", CHANGES},
    [KEY_CONTENT_BASE64] = {"content_base64", CHANGES},
    [KEY_LINK] = {"link", CHANGES | BIT(APPEND) | BIT(MODE)},
    [KEY_MODE] = {"mode", 0},
    [KEY_OWNER] = {"owner", 0},
    [KEY_IF_MATCH] = {"if_match", BIT(IF_MISSING) | BIT(NO_CLOBBER)},
    [KEY_REMOVE] = {"remove",
                    BIT(APPEND) | BIT(MODE) | BIT(OWNER) | BIT(IF_MISSING) | BIT(NO_CLOBBER)},
    [KEY_APPEND] = {"append", BIT(IF_MISSING) | BIT(NO_CLOBBER)},
    [KEY_IF_MISSING] = {"if_missing", BIT(NO_CLOBBER) | BIT(MUST_EXIST)},
    [KEY_NO_CLOBBER] = {"no_clobber", BIT(MUST_EXIST)},
    [KEY_MUST_EXIST] = {"must_exist", 0},
};

/* One entry while it is read. Its errors do not yet say which entry that is. */
struct fields {
    const json_t *values[KEY_LIMIT];
    unsigned given;
    struct error *error;
};

bool batch_read(int fd, struct bytes *text, struct error *error)
{
    struct node node;
    AUTO_FREE char *buffer = resize(NULL, COPY_BUFFER_SIZE, 1);
    bool fits = node_of(fd, &node) < 0 || !S_ISREG(node.mode) || node.size <= LARGEST;
    while (fits) {
        const ssize_t count = fd_read_some(fd, buffer, COPY_BUFFER_SIZE);
        if (count <= 0)
            return count == 0 || fail_errno(error, ERROR_INPUT_FAILED, "cannot read the batch");
        fits = text->size + (size_t)count <= LARGEST;
        if (fits)
            bytes_add(text, buffer, (size_t)count);
    }
    return fail(error, ERROR_TOO_LARGE, 0, "the batch is larger than %d MiB", LARGEST_MIB);
}

static bool reject(const struct fields *fields, enum key key, const char *expected)
{
    return fail(fields->error, ERROR_USAGE, 0, "\"%s\" must be %s", keys[key].name, expected);
}

static bool take_field(struct fields *fields, const char *name, const json_t *value)
{
    enum key key = 0;
    while (key < KEY_LIMIT && strcmp(keys[key].name, name) != 0)
        key++;
    if (key == KEY_LIMIT)
        return fail(fields->error, ERROR_USAGE, 0, "unknown key \"%s\"", name);
    if (key >= KEY_REMOVE ? !json_is_boolean(value) : !json_is_string(value))
        return reject(fields, key, key >= KEY_REMOVE ? "true or false" : "a string");
    if (key < KEY_REMOVE && key != KEY_CONTENT &&
        (strlen(json_string_value(value)) != json_string_length(value) ||
         (json_string_length(value) == 0 && key != KEY_CONTENT_BASE64)))
        return reject(fields, key, "a string that is not empty, and has no NUL");
    if (!json_is_false(value)) {
        fields->values[key] = value;
        fields->given |= 1U << key;
    }
    return true;
}

static bool take_fields(struct fields *fields, json_t *object)
{
    for (void *field = json_object_iter(object); field != NULL;
         field = json_object_iter_next(object, field))
        if (!take_field(fields, json_object_iter_key(field), json_object_iter_value(field)))
            return false;

    for (enum key key = 0; key < KEY_LIMIT; key++) {
        const unsigned clashes = fields->given & keys[key].conflicts & ~(1U << key);
        if (fields->values[key] != NULL && clashes != 0)
            return fail(fields->error, ERROR_USAGE, 0, "\"%s\" and \"%s\" cannot be used together",
                        keys[key].name, keys[__builtin_ctz(clashes)].name);
    }
    if (!(fields->given & (BIT(PATH) | BIT(PATH_BASE64))))
        return fail(fields->error, ERROR_USAGE, 0, "it needs \"path\" or \"path_base64\"");
    return (fields->given & CHANGES) ||
           fail(fields->error, ERROR_USAGE, 0,
                "it needs one of \"content\", \"content_base64\", \"remove\" and \"link\"");
}

/* Takes the value of `key`, or of the next key, which is its form in base64. A NUL follows it. */
static bool take_bytes(const struct fields *fields, enum key key, struct bytes *bytes)
{
    const json_t *value =
        fields->values[key] != NULL ? fields->values[key] : fields->values[key + 1];
    const size_t length = json_string_length(value);
    *bytes = (struct bytes){resize(NULL, length + 1, 1), length, length + 1};
    struct base64_decode_ctx decoder;
    base64_decode_init(&decoder);
    if (fields->values[key] != NULL)
        memcpy(bytes->data, json_string_value(value), length);
    else if (!base64_decode_update(&decoder, &bytes->size, (uint8_t *)bytes->data, length,
                                   json_string_value(value)) ||
             !base64_decode_final(&decoder))
        return reject(fields, key + 1, "base64, with its padding");
    bytes->data[bytes->size] = '\0';
    return true;
}

static bool take_options(const struct fields *fields, const struct accounts *accounts,
                         struct own_request *own)
{
    struct write_request *request = &own->request;
    const char *link = json_string_value(fields->values[KEY_LINK]);
    const char *mode = json_string_value(fields->values[KEY_MODE]);
    const char *owner = json_string_value(fields->values[KEY_OWNER]);
    const char *digest = json_string_value(fields->values[KEY_IF_MATCH]);

    request->allow_empty = true;
    request->append = fields->given & BIT(APPEND);
    request->if_changed &= !request->append;
    request->existence = fields->given & BIT(IF_MISSING)   ? EXISTENCE_IF_MISSING
                         : fields->given & BIT(NO_CLOBBER) ? EXISTENCE_NO_CLOBBER
                         : fields->given & BIT(MUST_EXIST) ? EXISTENCE_REQUIRED
                                                           : EXISTENCE_ANY;
    if (link != NULL)
        request->link = own->link = copy_string(link);
    if (mode != NULL)
        request->mode = own->mode = copy_string(mode);

    mode_t bits = 0;
    if (mode != NULL && (mode_departs_from_chmod(mode) || !parse_mode(mode, 0, 0, &bits)))
        return reject(fields, KEY_MODE, "a mode such as \"0640\" or \"u+x,go-w\"");
    if (digest != NULL && !digest_parse(digest, &request->if_match))
        return reject(fields, KEY_IF_MATCH, "64 hexadecimal digits");
    AUTO(error_clear) struct error error = {0};
    if (owner != NULL && !owner_parse_in(accounts, owner, &request->owner, &error))
        return fail(fields->error, error.code, error.errnum, "\"owner\": %s", error.message);
    return request->change != CHANGE_CONTENT || take_bytes(fields, KEY_CONTENT, &request->content);
}

static bool take_entry(json_t *object, const struct write_request *part,
                       const struct accounts *accounts, struct batch_entry *entry,
                       struct error *error)
{
    struct fields fields = {.error = error};
    if (!take_fields(&fields, object))
        return false;
    entry->request = request_derive(part, fields.given & BIT(REMOVE) ? CHANGE_REMOVE
                                          : fields.given & BIT(LINK) ? CHANGE_LINK
                                                                     : CHANGE_CONTENT);

    AUTO(bytes_release) struct bytes path = {0};
    if (!take_bytes(&fields, KEY_PATH, &path))
        return false;
    if (path.size == 0 || strlen(path.data) != path.size)
        return reject(&fields, KEY_PATH_BASE64, "a path that is not empty, and has no NUL");
    entry->path = TAKE(path.data);
    return take_options(&fields, accounts, entry->request);
}

/* The array is read an entry at a time, so that a long one is refused before it costs much. */
struct cursor {
    const char *next;
    size_t left;
};

static void advance(struct cursor *cursor, size_t count)
{
    cursor->next += count;
    cursor->left -= count;
}

/* Skips white space, and says whether `text` comes next. */
static bool sees(struct cursor *cursor, const char *text)
{
    while (cursor->left > 0 && *cursor->next != '\0' && strchr(" \t\r\n", *cursor->next) != NULL)
        advance(cursor, 1);
    return cursor->left >= strlen(text) && memcmp(cursor->next, text, strlen(text)) == 0;
}

static bool skips(struct cursor *cursor, const char *text)
{
    const bool is_next = sees(cursor, text);
    if (is_next)
        advance(cursor, strlen(text));
    return is_next;
}

static bool fail_expecting(const struct cursor *cursor, const char *expected, struct error *error)
{
    return fail(error, ERROR_USAGE, 0, "%sexpected %s",
                cursor->left == 0 ? "the input is cut short: " : "", expected);
}

/* The index of the quote that closes the string which opens at `start`, or else of the end. */
static size_t string_end(struct cursor cursor, size_t start)
{
    for (const char *quote = cursor.next + start;
         (quote = memchr(quote + 1, '"', cursor.left - (size_t)(quote + 1 - cursor.next))) !=
         NULL;) {
        const char *escapes = quote;
        while (escapes[-1] == '\\')
            escapes--;
        if ((quote - escapes) % 2 == 0)
            return (size_t)(quote - cursor.next);
    }
    return cursor.left;
}

/* Each value costs the parser far more memory than its text, and a valid entry has only a few. */
static bool has_few_values(struct cursor cursor)
{
    enum {
        MOST_VALUES = 1000
    };
    size_t depth = 0;
    size_t values = 0;
    for (size_t i = 0; i < cursor.left && values < MOST_VALUES && (i == 0 || depth > 0); i++) {
        const char c = cursor.next[i];
        if (c == '"')
            i = string_end(cursor, i);
        else if (c == '}')
            depth--;
        else
            values += c == ',' || c == '[' || c == '{';
        depth += c == '{';
    }
    return values < MOST_VALUES;
}

static void *allocate(size_t size)
{
    return resize(NULL, size, 1);
}

static bool parse_entry(struct cursor *cursor, const struct write_request *part,
                        const struct accounts *accounts, struct batch_entry *entry,
                        struct error *error)
{
    if (!sees(cursor, "{"))
        return fail_expecting(cursor, "an object", error);
    if (!has_few_values(*cursor))
        return fail(error, ERROR_USAGE, 0, "it has far more values than there are keys");
    json_error_t fault;
    json_t *object =
        json_loadb(cursor->next, cursor->left,
                   JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DISABLE_EOF_CHECK, &fault);
    if (object == NULL)
        return fail(error, ERROR_USAGE, 0, "%s", fault.text);
    advance(cursor, (size_t)fault.position);
    const bool taken = take_entry(object, part, accounts, entry, error);
    json_decref(object);
    return taken && (sees(cursor, ",") || sees(cursor, "]") ||
                     fail_expecting(cursor, "a comma or ] after it", error));
}

bool batch_parse(const struct bytes *text, const struct write_request *part,
                 struct context *context, struct batch *batch, struct error *error)
{
    json_set_alloc_funcs(allocate, free);
    struct cursor cursor = {text->data, text->size};
    (void)skips(&cursor, BYTE_ORDER_MARK);
    if (!skips(&cursor, "["))
        return fail(error, ERROR_USAGE, 0, "the batch is %s",
                    cursor.left == 0 ? "empty; for no change, give []"
                                     : "not a JSON array in UTF-8");

    for (bool more = !sees(&cursor, "]"); more; more = skips(&cursor, ",")) {
        AUTO(error_clear) struct error fault = {0};
        batch->entries = grow(batch->entries, batch->count, sizeof *batch->entries);
        struct batch_entry *entry = &batch->entries[batch->count++];
        *entry = (struct batch_entry){0};
        if (!parse_entry(&cursor, part, context->caller->accounts, entry, &fault))
            return fail(error, fault.code, fault.errnum, "entry %zu of the batch: %s", batch->count,
                        fault.message);
        if (!file_limit_allows(context, batch->count, error))
            return false;
    }
    return (skips(&cursor, "]") && sees(&cursor, "") && cursor.left == 0) ||
           fail(error, ERROR_USAGE, 0, "the batch goes on after its array has ended");
}

void batch_release(struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        free(batch->entries[i].path);
        own_request_free(&batch->entries[i].request);
    }
    free(batch->entries);
    *batch = (struct batch){0};
}
