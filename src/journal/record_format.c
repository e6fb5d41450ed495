#include "journal/record_format.h"

#include "base/fd.h"
#include "base/random.h"

#include <endian.h>
#include <nettle/base64.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    VERSION = 2,
    MAGIC_SIZE = 16,
    FLAG_NEEDS_COMMIT = 1,
    KIND_HAS_BACKUP = 0x100,
};
static const char comment_start[] = "# safewrite ";
static const char record_magic[MAGIC_SIZE] = "safewrite set\n";
static const char marker_magic[MAGIC_SIZE] = "safewrite mark\n";

static void put_number(struct bytes *out, uint64_t number)
{
    const uint64_t stored = htole64(number);
    bytes_add(out, &stored, sizeof stored);
}

static void put_string(struct bytes *out, const char *text)
{
    bytes_add(out, text, strlen(text) + 1);
}

static void put_binding(struct bytes *out, struct binding binding)
{
    put_number(out, binding.inode);
    put_number(out, binding.born_seconds);
    put_number(out, binding.born_nanoseconds);
}

static void put_dir_ref(struct bytes *out, struct dir_ref directory)
{
    put_string(out, directory.relative);
    put_string(out, directory.absolute);
    put_binding(out, directory.binding);
}

static void put_stamp(struct bytes *out, const struct stamp *stamp)
{
    put_binding(out, stamp->binding);
    put_number(out, (uint64_t)stamp->size);
    put_number(out, (uint64_t)stamp->modified.tv_sec);
    put_number(out, (uint64_t)stamp->modified.tv_nsec);
    put_number(out, stamp->checksum);
    put_number(out, stamp->mode);
    put_number(out, stamp->uid);
    put_number(out, stamp->gid);
}

void record_encode_start(struct bytes *out, bool needs_commit)
{
    bytes_add(out, record_magic, MAGIC_SIZE);
    put_number(out, VERSION);
    put_number(out, needs_commit ? FLAG_NEEDS_COMMIT : 0);
    put_number(out, random_bits());
}

void record_encode_member(struct bytes *out, const struct record_member *member)
{
    const struct record_backup *backup = &member->backup;
    put_number(out, member->kind | (backup->name != NULL ? KIND_HAS_BACKUP : 0U));
    put_dir_ref(out, member->directory);
    put_string(out, member->name);
    put_number(out, member->made_depth);
    put_stamp(out, &member->new);
    put_stamp(out, &member->old);
    put_string(out, member->kept_name != NULL ? member->kept_name : "");
    if (backup->name != NULL) {
        put_dir_ref(out, backup->directory);
        put_string(out, backup->name);
        put_string(out, backup->pending_name);
        put_stamp(out, &backup->copy);
    }
}

void record_encode_end(struct bytes *out)
{
    put_string(out, bytes_digest(out).hex);
}

void marker_encode(struct bytes *out, const struct marker *marker)
{
    bytes_add(out, marker_magic, MAGIC_SIZE);
    put_number(out, VERSION);
    put_string(out, marker->record.hex);
    put_dir_ref(out, marker->directory);
    put_string(out, marker->digits);
    put_binding(out, marker->self);
    record_encode_end(out);
}

/* A piece at a time, since the record of a large set has megabytes. */
int record_write_wrapped(int fd, const struct bytes *bytes)
{
    enum {
        PIECE = 3 * 4096 /* base64 pads nothing that is a multiple of 3 */
    };
    char text[sizeof comment_start + BASE64_ENCODE_RAW_LENGTH(PIECE)];
    off_t offset = 0;
    for (size_t done = 0; done < bytes->size; done += PIECE) {
        const size_t size = MIN(bytes->size - done, PIECE);
        char *end = done == 0 ? stpcpy(text, comment_start) : text;
        base64_encode_raw(end, size, (const uint8_t *)bytes->data + done);
        end += BASE64_ENCODE_RAW_LENGTH(size);
        if (done + size == bytes->size)
            *end++ = '\n';
        if (fd_write_at(fd, text, (size_t)(end - text), offset) < 0)
            return -1;
        offset += end - text;
    }
    return 0;
}

void record_unwrap(struct bytes *bytes)
{
    const size_t start = strlen(comment_start);
    if (bytes->size == 0 || memcmp(bytes->data, comment_start, MIN(bytes->size, start)) != 0)
        return;
    struct bytes plain = {resize(NULL, bytes->size, 1), bytes->size, bytes->size};
    struct base64_decode_ctx decoder;
    base64_decode_init(&decoder);
    if (bytes->size < start || !base64_decode_update(&decoder, &plain.size, (uint8_t *)plain.data,
                                                     bytes->size - start, bytes->data + start))
        plain.size = 0;
    bytes_release(bytes);
    *bytes = plain;
}

/* Once something is amiss, every further field reads as zero or empty. */
struct reader {
    const char *next, *end;
    uint64_t version;
    bool damaged;
};

static uint64_t get_number(struct reader *reader, uint64_t largest)
{
    uint64_t stored = 0;
    reader->damaged |= (size_t)(reader->end - reader->next) < sizeof stored;
    if (reader->damaged)
        return 0;
    memcpy(&stored, reader->next, sizeof stored);
    reader->next += sizeof stored;
    reader->damaged = le64toh(stored) > largest;
    return reader->damaged ? 0 : le64toh(stored);
}

static const char *get_string(struct reader *reader)
{
    const char *text = reader->next;
    const char *end = memchr(text, '\0', (size_t)(reader->end - text));
    if (reader->damaged || end == NULL) {
        reader->damaged = true;
        return "";
    }
    reader->next = end + 1;
    return text;
}

/* One entry of a directory, and no way out of it. */
static const char *get_name(struct reader *reader)
{
    const char *name = get_string(reader);
    reader->damaged |= name[0] == '\0' || strchr(name, '/') != NULL || strlen(name) > NAME_MAX ||
                       strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
    return name;
}

static uint32_t get_nanoseconds(struct reader *reader)
{
    return (uint32_t)get_number(reader, 999999999);
}

static struct binding get_binding(struct reader *reader)
{
    struct binding binding = {.inode = get_number(reader, UINT64_MAX)};
    binding.born_seconds = get_number(reader, UINT64_MAX);
    binding.born_nanoseconds = get_nanoseconds(reader);
    return binding;
}

static struct dir_ref get_dir_ref(struct reader *reader)
{
    struct dir_ref directory = {.relative = reader->version > 1 ? get_string(reader) : ""};
    directory.absolute = get_string(reader);
    directory.binding = get_binding(reader);
    if (reader->version == 1 && directory.absolute[0] == '\0')
        directory.relative = ".";
    return directory;
}

static struct stamp get_stamp(struct reader *reader)
{
    struct stamp stamp = {.binding = get_binding(reader)};
    stamp.size = (off_t)get_number(reader, INT64_MAX);
    stamp.modified.tv_sec = (time_t)get_number(reader, UINT64_MAX);
    stamp.modified.tv_nsec = (long)get_nanoseconds(reader);
    stamp.checksum = get_number(reader, UINT64_MAX);
    if (reader->version > 1) {
        stamp.mode = (mode_t)get_number(reader, S_IFMT | ALLPERMS);
        stamp.uid = (uid_t)get_number(reader, UINT32_MAX);
        stamp.gid = (gid_t)get_number(reader, UINT32_MAX);
    }
    return stamp;
}

static struct record_member get_member(struct reader *reader)
{
    struct record_member member = {.kept_name = ""};
    const uint64_t kind = get_number(reader, 2 * KIND_HAS_BACKUP - 1);
    member.kind = (enum member_kind)(kind % KIND_HAS_BACKUP);
    member.directory = get_dir_ref(reader);
    member.name = get_name(reader);
    member.made_depth = (unsigned)get_number(reader, PATH_MAX);
    if (reader->version > 1 || member.kind != MEMBER_IN_PLACE)
        member.new = get_stamp(reader);
    if (reader->version > 1 || member.kind == MEMBER_REPLACED) {
        member.old = get_stamp(reader);
        const bool keeps = reader->next < reader->end && reader->next[0] != '\0';
        member.kept_name = keeps ? get_name(reader) : get_string(reader);
        member.kept = reader->version > 1 ? member.old : get_stamp(reader);
        reader->damaged |= keeps && !temp_name_has_stem(member.kept_name);
    }
    const bool has_old_file = member.kind == MEMBER_REPLACED || member.kind == MEMBER_REMOVED;
    reader->damaged |=
        member.kind < MEMBER_CREATED ||
        (member.kind < MEMBER_KIND_LIMIT && has_old_file != (member.kept_name[0] != '\0'));
    if (kind >= KIND_HAS_BACKUP) {
        member.backup.directory = get_dir_ref(reader);
        member.backup.name = get_name(reader);
        member.backup.pending_name = get_name(reader);
        reader->damaged |= !temp_name_has_stem(member.backup.pending_name);
        member.backup.copy = get_stamp(reader);
    }
    return member;
}

/* Only the magic and the version are promised to stay where they are. */
static enum record_validity get_start(const struct bytes *in, const char *magic,
                                      struct reader *reader)
{
    if (in->size > 0 && memcmp(in->data, magic, MIN(in->size, MAGIC_SIZE)) != 0)
        return RECORD_FOREIGN;
    if (in->size < MAGIC_SIZE)
        return RECORD_DAMAGED;
    *reader = (struct reader){in->data + MAGIC_SIZE, in->data + in->size, 0, false};
    reader->version = get_number(reader, UINT64_MAX);
    return reader->version > VERSION ? RECORD_NEWER_VERSION
           : reader->version > 0     ? RECORD_VALID
                                     : RECORD_DAMAGED;
}

/* The last field is the digest of all before it. */
static void check_end(const struct bytes *in, struct reader *reader)
{
    const size_t size = sizeof(struct digest);
    reader->damaged |= (size_t)(reader->end - reader->next) < size;
    if (reader->damaged)
        return;
    reader->end -= size;
    const struct digest digest = bytes_digest(&(struct bytes){in->data, in->size - size, 0});
    reader->damaged = memcmp(reader->end, digest.hex, size) != 0;
}

enum record_validity record_decode(const struct bytes *in, struct record *record)
{
    struct reader reader;
    const enum record_validity start = get_start(in, record_magic, &reader);
    if (start != RECORD_VALID)
        return start;
    if (reader.version > 1)
        check_end(in, &reader);
    record->needs_commit = get_number(&reader, FLAG_NEEDS_COMMIT) != 0;
    (void)get_number(&reader, UINT64_MAX);
    bool known = true;
    while (!reader.damaged && reader.next < reader.end) {
        record->members = grow(record->members, record->count, sizeof *record->members);
        record->members[record->count] = get_member(&reader);
        known &= record->members[record->count++].kind < MEMBER_KIND_LIMIT;
    }
    return reader.damaged || record->count == 0 ? RECORD_DAMAGED
           : known                              ? RECORD_VALID
                                                : RECORD_NEWER_VERSION;
}

enum record_validity marker_decode(const struct bytes *in, struct marker *marker)
{
    struct reader reader;
    const enum record_validity start = get_start(in, marker_magic, &reader);
    if (start != RECORD_VALID)
        return start;
    check_end(in, &reader);
    *marker = (struct marker){0};
    reader.damaged |= !digest_parse(get_string(&reader), &marker->record);
    marker->directory = get_dir_ref(&reader);
    if (reader.version > 1) {
        const char *digits = get_string(&reader);
        reader.damaged |= strlen(digits) != TEMP_ID_DIGITS ||
                          strspn(digits, "0123456789abcdef") != TEMP_ID_DIGITS;
        (void)snprintf(marker->digits, sizeof marker->digits, "%s", digits);
        marker->self = get_binding(&reader);
    }
    return !reader.damaged && reader.next == reader.end ? RECORD_VALID : RECORD_DAMAGED;
}

void record_release(struct record *record)
{
    free(record->members);
    *record = (struct record){0};
}

static struct temp_name name_of(const struct marker *marker, const char *kind)
{
    struct temp_name name;
    if (marker->digits[0] != '\0')
        (void)snprintf(name.text, sizeof name.text, TEMP_PREFIX "%s-%s~", kind, marker->digits);
    else
        (void)snprintf(name.text, sizeof name.text, TEMP_PREFIX "record-%.32s", marker->record.hex);
    return name;
}

struct temp_name record_name(const struct marker *marker)
{
    return name_of(marker, "record");
}

struct temp_name record_flag_name(const struct marker *marker)
{
    return name_of(marker, "pending");
}
