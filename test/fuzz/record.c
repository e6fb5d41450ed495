/*
 * The parsers of a set's record and of its markers.
 *
 * A valid record of version 2 must encode to the same bytes again, and no name in any record may
 * lead out of its directory. Each input is also tried with its checksum made right, or no mutation
 * would get past it.
 */
#include "base/memory.h"
#include "fs/tempfile.h"
#include "journal/record_format.h"

#include <stdlib.h>
#include <string.h>

enum {
    VERSION = 16,
    NONCE = 32,
    NONCE_SIZE = 8
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool holds)
{
    if (!holds)
        abort();
}

static bool is_one_name(const char *name)
{
    return name[0] != '\0' && strchr(name, '/') == NULL && strcmp(name, ".") != 0 &&
           strcmp(name, "..") != 0;
}

static void try_record(const struct bytes *in)
{
    AUTO(record_release) struct record record = {0};
    if (record_decode(in, &record) != RECORD_VALID)
        return;
    AUTO(bytes_release) struct bytes out = {0};
    record_encode_start(&out, record.needs_commit);
    require(record.count > 0);
    for (size_t i = 0; i < record.count; i++) {
        const struct record_member *member = &record.members[i];
        require(is_one_name(member->name));
        require(member->kind != MEMBER_REPLACED ||
                (is_one_name(member->kept_name) && temp_name_has_stem(member->kept_name)));
        require(member->backup.name == NULL ||
                (is_one_name(member->backup.name) && is_one_name(member->backup.pending_name)));
        record_encode_member(&out, member);
    }
    memcpy(out.data + NONCE, in->data + NONCE, NONCE_SIZE);
    record_encode_end(&out);
    AUTO(record_release) struct record again = {0};
    require(record_decode(&out, &again) == RECORD_VALID && again.count == record.count);
    require(in->data[VERSION] == 1 ||
            (out.size == in->size && memcmp(out.data, in->data, in->size) == 0));
}

/* Returns whether it is valid. Its digest may be in capitals, so only the size must agree. */
static bool try_marker(const struct bytes *in)
{
    struct marker marker;
    if (marker_decode(in, &marker) != RECORD_VALID)
        return false;
    require(is_one_name(record_name(&marker).text) && is_one_name(record_flag_name(&marker).text));
    if (in->data[VERSION] == 1)
        return true;
    AUTO(bytes_release) struct bytes out = {0};
    marker_encode(&out, &marker);
    require(out.size == in->size && marker_decode(&out, &marker) == RECORD_VALID);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct digest checksum;
    if (size == 0)
        return 0;
    AUTO(bytes_release) struct bytes in = {copy_bytes(data, size), size, size};
    record_unwrap(&in);
    try_record(&in);
    const bool valid = try_marker(&in);
    if (in.size < sizeof checksum.hex)
        return 0;

    const struct bytes checked = {in.data, in.size - sizeof checksum.hex, 0};
    checksum = bytes_digest(&checked);
    if (memcmp(in.data + checked.size, checksum.hex, sizeof checksum.hex) != 0) {
        memcpy(in.data + checked.size, checksum.hex, sizeof checksum.hex);
        require(!valid);
        try_record(&in);
        (void)try_marker(&in);
    }
    return 0;
}
