#include "write/content/stage.h"

#include "base/fd.h"
#include "fs/copy.h"
#include "journal/places.h"
#include "write/warnings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    DEFAULT_PIPE_SIZE = 64 * 1024,
    LARGE_PIPE_SIZE = 1024 * 1024,
    /* Beyond this a disk's cache is emptying by itself, and each flush only stalls the stream. */
    LAST_EARLY_FLUSH = 512 * 1024 * 1024,
    /* A new file up to this size is likely to be read soon, and evicts little. */
    CACHED_OF_NEW_FILE = 64 * 1024 * 1024
};

/* Writing the stage out early pays only if it is going to become the file. */
static bool will_become_the_file(const struct target *target)
{
    const struct write_request *request = target->request;
    const struct user *caller = target->context->caller;
    if (target->kind != TARGET_FILE)
        return true;
    const struct node *file = target_node(target);
    struct obstacles obstacles = obstacles_in_place(caller, &target->at.walk, false);
    obstacles.lost |= predict_lost_aspects(caller, &target->at.directory->node,
                                           &(struct identity){.uid = file->uid, .gid = file->gid});
    return !request->append &&
           choose_strategy(request->strategy, false, obstacles).strategy != STRATEGY_INPLACE;
}

/*
 * Whoever can write the directory could move a private file to the name of a parked stage, and we
 * would publish it. Only a lasting number with a birth time tells the two apart.
 */
bool stage_may_park(const struct target *target)
{
    const struct directory *directory = target->at.directory;
    return target->context->several && (directory == NULL || (!directory->can.unstable_inodes &&
                                                              directory->node.born.tv_sec != 0));
}

bool stage_create(struct stage *stage, struct target *target, bool for_this_lock)
{
    struct context *context = target->context;
    const struct location *at = target->kind != TARGET_STREAM ? &target->at : NULL;
    stage_release(stage);
    stage->parks = for_this_lock && stage_may_park(target);

    struct place place;
    for (enum place_kind kind = PLACE_BESIDE;; kind++) {
        const bool beside = kind == PLACE_BESIDE;
        const bool nameless = beside && context->read_only;
        errno = EPERM;
        if (!(nameless && stage->parks) &&
            place_open_for_content(&place, &context->journal, kind, at, !context->read_only) == 0 &&
            place_create(&place, &stage->file,
                         place_name(&place, &target->at, for_this_lock ? ROLE_NEW : ROLE_INPUT),
                         nameless       ? TEMP_NAME_NEVER
                         : stage->parks ? TEMP_NAME_TO_PARK
                                        : TEMP_NAME_IF_NEEDED,
                         beside ? target_tolerated_rights(target) : 0) == 0)
            break;
        /* A directory with no free inode may still hold a file that can be written in place. */
        if (kind == PLACE_MEMORY || (beside && !place_unusable() && !errno_is_no_space(errno)))
            return fail_system(&target->error, ERROR_IO, "cannot create a file to stage the input");
    }
    stage->promotable = place.kind == PLACE_BESIDE;
    stage->will_rename = stage->promotable && will_become_the_file(target);
    stage->write_back = stage->will_rename && !context->syncer.off && !context->read_only;
    note(target, "staging the input in %s", place_path(&place));
    return true;
}

static bool fail_copying(struct target *target, bool reading)
{
    return reading ? fail_errno(&target->error, ERROR_INPUT_FAILED, "cannot read the input")
                   : fail_system(&target->error, ERROR_IO, "cannot stage the input");
}

static bool fail_too_large(struct target *target)
{
    return fail(&target->error, ERROR_TOO_LARGE, 0,
                "the input is too large: --max-size allows %jd bytes",
                (intmax_t)target->request->max_size);
}

static void show_progress(const struct target *target, off_t bytes, bool ended)
{
    const struct observer *observer = target->context->observer;
    if (!target->context->several)
        observer->bytes_read(observer->context, bytes, ended);
}

/* How much of the stage is left in the page cache. */
static off_t cached_size(const struct intake *intake)
{
    const struct write_request *request = intake->target->request;
    const bool is_reread = !intake->stage->write_back || request->if_changed || request->diff ||
                           request->validate != NULL;
    return is_reread ? CACHED_FOR_REREADING : CACHED_OF_NEW_FILE;
}

static int hash_so_far(struct stage *stage)
{
    if (stage->hash == NULL) {
        const struct running_hash empty = running_hash_new();
        stage->hash = copy_bytes(&empty, sizeof empty);
    }
    return content_hash(stage_reader(stage), stage->hash, stage->size);
}

/* The stage has grown to `size`. What is new is hashed before it can leave the page cache. */
static int advance(void *argument, off_t size)
{
    struct intake *intake = argument;
    struct stage *stage = intake->stage;
    const struct context *context = intake->target->context;
    const off_t before = stage->size;
    stage->size = size;
    if (size > COPY_BUFFER_SIZE && request_reports_digest(intake->target->request) &&
        hash_so_far(stage) < 0)
        return -1;

    intake->drops = size > cached_size(intake) && !context->syncer.off && !context->read_only;
    if (stage->write_back || intake->drops)
        start_write_back(stage->file.fd, before, size);
    if (intake->drops)
        drop_behind(stage->file.fd, cached_size(intake), before, size);
    if (size <= LAST_EARLY_FLUSH)
        flusher_offer(&intake->flusher, size);
    show_progress(intake->target, size, false);
    return 0;
}

/* A dropped page that could not be written would read back as zeros, and only a sync tells. */
static int finish(struct intake *intake)
{
    if (flusher_finish(&intake->flusher) < 0)
        return -1;
    return intake->drops ? sync_data(intake->stage->file.fd) : 0;
}

/* Takes what a regular file holds by the fast ways, and leaves its offset after that. */
static bool take_from_file(struct intake *intake, int input)
{
    struct stage *stage = intake->stage;
    struct target *target = intake->target;
    struct node node;
    if (node_of(input, &node) < 0 || !S_ISREG(node.mode) || node.size <= COPY_BUFFER_SIZE)
        return true;
    const off_t start = lseek(input, 0, SEEK_CUR);
    if (start < 0 || start >= node.size)
        return true;

    struct copy copy = {
        .from = input,
        .to = stage->file.fd,
        .from_offset = start,
        .length = MIN(node.size - start, target->request->max_size),
        .stoppable = true,
        .progress = advance,
        .context = intake,
    };
    if (copy_available(&copy) < 0)
        return fail_copying(target, copy.read_failed);
    stage->size = copy.done;
    return lseek(input, start + copy.done, SEEK_SET) >= 0 || fail_copying(target, true);
}

struct intake intake_start(struct stage *stage, struct target *target)
{
    return (struct intake){stage, target, resize(NULL, COPY_BUFFER_SIZE, 1),
                           .flusher = {.fd = stage->write_back ? stage->file.fd : -1}};
}

bool intake_read(struct intake *intake, int input, bool *ended)
{
    struct stage *stage = intake->stage;
    struct target *target = intake->target;
    /* One byte past the limit proves the input too large; no more is taken from it. */
    const off_t room = target->request->max_size - stage->size;
    const ssize_t count = fd_read_some(input, intake->buffer, buffer_share(MAX(room, 1)));
    if (count < 0)
        return fail_copying(target, true);
    *ended = count == 0;
    if (*ended)
        return finish(intake) == 0 || fail_copying(target, false);
    if (count > room)
        return fail_too_large(target);
    if (fd_write_at(stage->file.fd, intake->buffer, (size_t)count, stage->size) < 0)
        return fail_copying(target, false);

    /* A larger pipe means far fewer switches to the producer. Anything else refuses it. */
    if (stage->size < DEFAULT_PIPE_SIZE && stage->size + count >= DEFAULT_PIPE_SIZE)
        (void)fcntl(input, F_SETPIPE_SZ, LARGE_PIPE_SIZE);
    return advance(intake, stage->size + count) == 0 || fail_copying(target, false);
}

void intake_release(struct intake *intake)
{
    flusher_release(&intake->flusher);
    free(TAKE(intake->buffer));
    show_progress(intake->target, intake->stage->size, true);
}

void stage_complete(struct stage *stage, const struct target *target)
{
    /* The disk works while we lock and check. Under --if-changed that is often for nothing. */
    if (stage->write_back && !target->request->if_changed)
        start_final_write_back(stage->file.fd, stage->size);
    /* A container could start while a script or another member's command runs. */
    const struct write_request *request = target->request;
    if (stage->will_rename && target->kind == TARGET_FILE && !target->context->several &&
        !request->if_changed && !request->diff && request->validate == NULL)
        bind_mounts_read_ahead(&target->context->bind_mounts);
    stage->complete = true;
    note(target, "staged %jd bytes", (intmax_t)stage->size);
}

static bool take(struct stage *stage, struct target *target, int input)
{
    AUTO(intake_release) struct intake intake = intake_start(stage, target);
    if (!take_from_file(&intake, input))
        return false;
    bool ended = false;
    while (!ended)
        if (!intake_read(&intake, input, &ended))
            return false;
    /* An open pipe counts against its user's allowance, so it shrinks again. */
    if (stage->size >= DEFAULT_PIPE_SIZE)
        (void)fcntl(input, F_SETPIPE_SZ, 1);
    return true;
}

bool stage_take_all(struct stage *stage, struct target *target, int input)
{
    if (!take(stage, target, input))
        return false;
    stage_complete(stage, target);
    return true;
}

bool stage_take_bytes(struct stage *stage, struct target *target, const struct bytes *bytes)
{
    stage->size = (off_t)bytes->size;
    if (stage->size > target->request->max_size)
        return fail_too_large(target);
    if (fd_write_at(stage->file.fd, bytes->data, bytes->size, 0) < 0)
        return fail_copying(target, false);
    stage_complete(stage, target);
    return true;
}

int stage_reader(struct stage *stage)
{
    return tempfile_unpark(&stage->file, false) < 0 ? -1 : stage->file.hold;
}

int stage_digest(struct stage *stage, struct digest *digest)
{
    if (hash_so_far(stage) < 0)
        return -1;
    *digest = digest_of(&stage->hash->state);
    return 0;
}

int stage_park(struct stage *stage)
{
    return stage->parks ? tempfile_park(&stage->file) : 0;
}

void stage_give_up_part(const struct stage *stage, off_t offset, off_t length)
{
    const int errnum = errno;
    if (stage->file.fd >= 0) /* if this fails, the part goes with the rest */
        (void)fallocate(stage->file.fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, length);
    errno = errnum;
}

int stage_check_intact(struct stage *stage, const struct syncer *syncer)
{
    if (syncer->off)
        return 0;
    const int fd = stage_reader(stage);
    return fd < 0 ? -1 : sync_check_intact(fd);
}

void stage_release(struct stage *stage)
{
    tempfile_discard(&stage->file);
    free(stage->hash);
    *stage = STAGE_INIT;
}
