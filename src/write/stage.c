#include "write/stage.h"

#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "fs/copy.h"
#include "fs/flusher.h"
#include "write/command.h"
#include "write/litter.h"
#include "write/places.h"

#include <fcntl.h>
#include <sys/param.h>

enum {
    DEFAULT_PIPE_SIZE = 64 * 1024,
    LARGE_PIPE_SIZE = 1024 * 1024,
    /* Beyond this a disk's cache is emptying by itself, and each flush only stalls the stream. */
    LAST_EARLY_FLUSH = 512 * 1024 * 1024
};

static bool create(struct job *job, const struct target *target, struct stage *stage)
{
    const struct walk *walk = target->kind != TARGET_STREAM ? &target->walk : NULL;
    const bool dry_run = job->request->dry_run;
    AUTO(place_release) struct place place = PLACE_INIT;

    for (enum place_kind kind = PLACE_BESIDE;; kind++) {
        const bool beside = kind == PLACE_BESIDE;
        if (place_open(&place, kind, &job->caller, walk, !dry_run) == 0 &&
            place_create(&place, &stage->file, temp_name(target->walk.name, ROLE_NEW),
                         beside && dry_run ? TEMP_NAME_NEVER : TEMP_NAME_IF_NEEDED,
                         beside ? target_tolerated_rights(job, target) : 0) == 0)
            break;
        if (kind == PLACE_MEMORY || (beside && !place_unusable()))
            return fail_system(job->error, ERROR_IO, "cannot create a file to stage the input");
    }
    stage->promotable = place.kind == PLACE_BESIDE;
    if (stage->promotable)
        stage->directory = walk_directory(&target->walk)->node;
    job_note(job, "staging the input in %s", place.path);
    return true;
}

/* Writing the stage out early pays only if it is going to become the file. */
static bool worth_writing_back(const struct job *job, const struct target *target,
                               const struct stage *stage)
{
    const struct write_request *request = job->request;
    if (request->no_sync || request->dry_run || !stage->promotable)
        return false;
    if (target->kind != TARGET_FILE)
        return true;
    const struct node *file = &target->walk.target.node;
    struct obstacles obstacles = obstacles_in_place(&job->caller, &target->walk, false);
    obstacles.lost = predict_lost_aspects(&job->caller, &stage->directory,
                                          &(struct identity){.uid = file->uid, .gid = file->gid});
    return !request->append &&
           choose_strategy(request->strategy, false, obstacles).strategy != STRATEGY_INPLACE;
}

static bool fail_copying(struct job *job, bool reading)
{
    return reading ? fail_errno(job->error, ERROR_INPUT_FAILED, "cannot read the input")
                   : fail_system(job->error, ERROR_IO, "cannot stage the input");
}

/* Takes what a regular file holds by the fast ways, and leaves its offset after that. */
static bool take_from_file(struct job *job, int input, struct stage *stage, bool write_back)
{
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
        .length = MIN(node.size - start, job->request->max_size),
        .write_back = write_back,
        .stoppable = true,
        .progress = job->observer->progress,
        .context = job->observer->context,
    };
    if (copy_available(&copy) < 0)
        return fail_copying(job, copy.read_failed);
    stage->size = copy.done;
    return lseek(input, start + copy.done, SEEK_SET) >= 0 || fail_copying(job, true);
}

static bool take_the_rest(struct job *job, int input, struct stage *stage, bool write_back)
{
    const off_t limit = job->request->max_size;
    AUTO_FREE char *buffer = resize(NULL, COPY_BUFFER_SIZE, 1);
    AUTO(flusher_release) struct flusher flusher = {.fd = write_back ? stage->file.fd : -1};
    for (;;) {
        /* One byte past the limit proves the input too large; no more is taken from it. */
        const off_t room = limit - stage->size;
        const ssize_t count = fd_read_some(input, buffer, buffer_share(MAX(room, 1)));
        if (count < 0)
            return fail_copying(job, true);
        if (count == 0)
            return flusher_finish(&flusher) == 0 || fail_copying(job, false);
        if (count > room)
            return fail(job->error, ERROR_TOO_LARGE, 0,
                        "the input is too large: --max-size allows %jd bytes", (intmax_t)limit);
        if (fd_write_at(stage->file.fd, buffer, (size_t)count, stage->size) < 0)
            return fail_copying(job, false);

        const off_t before = stage->size;
        stage->size += count;
        /* A larger pipe means far fewer switches to the producer. Anything else refuses it. */
        if (before < DEFAULT_PIPE_SIZE && stage->size >= DEFAULT_PIPE_SIZE)
            (void)fcntl(input, F_SETPIPE_SZ, LARGE_PIPE_SIZE);
        if (write_back)
            start_write_back(stage->file.fd, before, stage->size);
        if (stage->size <= LAST_EARLY_FLUSH)
            flusher_offer(&flusher, stage->size);
        job->observer->progress(job->observer->context, stage->size);
    }
}

static bool take(struct job *job, const struct target *target, int input, struct stage *stage)
{
    const bool write_back = worth_writing_back(job, target, stage);
    const bool taken = take_from_file(job, input, stage, write_back) &&
                       take_the_rest(job, input, stage, write_back);
    job->observer->input_ended(job->observer->context, stage->size);
    /* The disk works while we lock and check. Under --if-changed that is often for nothing. */
    if (taken && write_back && !job->request->if_changed)
        start_final_write_back(stage->file.fd, stage->size);
    return taken;
}

/* A descriptor of its own, so that the filter cannot touch our lock. */
static bool open_old_content(struct job *job, const struct target *target, int *fd)
{
    if (!target_require_readable(job, target, "--filter"))
        return false;
    if (target->kind == TARGET_MISSING)
        return true;
    *fd = walk_open(&target->walk, O_RDONLY | O_NONBLOCK);
    if (*fd < 0 && errno == ESTALE)
        return job_look_again(job, "the name holds another file");
    return (*fd >= 0 && RETRY(fcntl(*fd, F_SETFL, 0)) == 0) ||
           fail_system(job->error, ERROR_IO, "cannot open it for the filter");
}

static bool take_from_command(struct job *job, const struct target *target, struct stage *stage)
{
    const bool filtering = job->request->source == SOURCE_FILTER;
    AUTO_CLOSE int old = -1;
    if (filtering && !open_old_content(job, target, &old))
        return false;

    AUTO_FREE char *title = text_format("the command '%s'", job->request->command[0]);
    const struct command_role role = {title, ERROR_COMMAND_FAILED};
    AUTO(command_release) struct command command = {0};
    int ends[2];
    if (RETRY(pipe2(ends, O_CLOEXEC)) < 0)
        return fail_errno(job->error, ERROR_IO, "cannot make a pipe");
    AUTO_CLOSE int output = ends[0];
    job_note(job, "running %s", title);
    const bool started = command_start(job, &command, role, job->request->command,
                                       filtering ? old : STDIN_FILENO, ends[1]);
    fd_release(&ends[1]);
    return started && take(job, target, output, stage) && command_finish(job, &command, role);
}

static bool check_input(struct job *job, const struct target *target, const struct stage *stage)
{
    const struct write_request *request = job->request;
    if (stage->size == 0 && !request->allow_empty && !request->append) {
        error_set(job->error, ERROR_EMPTY_INPUT, 0, "the input is empty: %s",
                  request->source == SOURCE_STDIN ? "that is what a failed producer looks like"
                                                  : "the command exited 0, but printed nothing");
        error_hint(job->error, "--allow-empty writes it all the same");
        return false;
    }
    if (!digest_present(&request->input_sha256))
        return true;

    AUTO(flusher_release)
    struct flusher flusher = {.fd = worth_writing_back(job, target, stage) ? stage->file.fd : -1};
    flusher_offer(&flusher, stage->size);
    struct sha256_ctx hash;
    sha256_init(&hash);
    if (content_hash(stage->file.hold, &hash) < 0)
        return fail_errno(job->error, ERROR_IO, "cannot read the staged input");
    if (flusher_finish(&flusher) < 0)
        return fail_copying(job, false);
    const struct digest actual = digest_of(&hash);
    return digest_equal(&actual, &request->input_sha256) ||
           fail(job->error, ERROR_INPUT_MISMATCH, 0,
                "the input does not match --input-sha256: its digest is %s", actual.hex);
}

bool stage_input(struct job *job, const struct target *target, struct stage *stage)
{
    const bool from_stdin = job->request->source == SOURCE_STDIN;
    if (from_stdin && !fd_inherited(STDIN_FILENO))
        return fail(job->error, ERROR_INPUT_FAILED, EBADF,
                    "cannot read the input: stdin is closed");
    if (!create(job, target, stage) || !(from_stdin ? take(job, target, STDIN_FILENO, stage)
                                                    : take_from_command(job, target, stage)))
        return false;
    stage->complete = true;
    job->result->bytes = stage->size;
    job_note(job, "staged %jd bytes", (intmax_t)stage->size);
    return check_input(job, target, stage);
}

int stage_copy_whole(const struct job *job, const struct target *target, const struct stage *stage,
                     int to, bool write_back)
{
    struct copy copy = {.from = target->fd, .to = to, .write_back = write_back, .stoppable = true};
    if (job->request->append && target->kind == TARGET_FILE) {
        copy.length = target->walk.target.node.size;
        if (copy_exactly(copy) < 0)
            return -1;
    }
    copy.from = stage->file.hold;
    copy.to_offset = copy.length;
    copy.length = stage->size;
    return copy_exactly(copy) < 0 ? -1 : job_check_intact(job, copy.from);
}

void stage_release(struct stage *stage)
{
    tempfile_discard(&stage->file);
}
