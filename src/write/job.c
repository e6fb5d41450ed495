#include "write/job.h"

#include "base/mode.h"
#include "base/signals.h"
#include "base/text.h"
#include "fs/sync.h"

#include <string.h>

void job_note(const struct job *job, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = text_vformat(format, arguments);
    va_end(arguments);
    job->observer->tell(job->observer->context, NEWS_DECISION, text);
}

void job_warn(struct job *job, enum warning_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *message = text_vformat(format, arguments);
    va_end(arguments);

    /* A second look at the target meets the same things again. */
    struct write_result *result = job->result;
    for (size_t i = 0; i < result->warning_count; i++)
        if (strcmp(result->warnings[i].message, message) == 0)
            return;
    job->observer->tell(job->observer->context, NEWS_WARNING, message);
    result->warnings = resize(result->warnings, result->warning_count + 1, sizeof(struct warning));
    result->warnings[result->warning_count++] = (struct warning){code, TAKE(message)};
}

void job_warn_of_attributes(struct job *job, struct attributes wanted, struct attributes actual)
{
    if (wanted.uid != actual.uid || wanted.gid != actual.gid ||
        ((wanted.mode ^ actual.mode) & ACCESSPERMS))
        job_warn(job, WARNING_IDENTITY_CHANGED,
                 "its mode and owner are now %04o %u:%u, not %04o %u:%u", actual.mode, actual.uid,
                 actual.gid, wanted.mode, wanted.uid, wanted.gid);
    else if (wanted.mode & ~actual.mode)
        job_warn(
            job, WARNING_MODE_BITS_DROPPED,
            "its setuid or setgid bit was cleared, and cannot be put back: its mode is now %04o",
            actual.mode);
}

bool job_may_go_on(struct job *job)
{
    return signals_pending() == 0 || fail(job->error, ERROR_INTERRUPTED, 0, "stopped by SIG%s",
                                          sigabbrev_np(signals_pending()));
}

bool job_begin_commit(struct job *job)
{
    job->result->committed = job_may_go_on(job);
    return job->result->committed;
}

bool job_look_again(struct job *job, const char *why)
{
    job->result->committed = false;
    return fail(job->error, ERROR_TARGET_CHANGED, 0, "changed by something else: %s", why);
}

int job_check_intact(const struct job *job, int fd)
{
    return job->request->no_sync ? 0 : sync_check_intact(fd);
}

int job_sync_file(const struct job *job, int fd)
{
    return job->request->no_sync ? 0 : sync_file(fd);
}

int job_sync_directory(struct job *job, int directory, int neighbour)
{
    if (job->request->no_sync || sync_directory(directory, neighbour) == 0)
        return 0;
    if (errno != EINVAL)
        return -1;
    job_warn(job, WARNING_NO_DIRECTORY_SYNC,
             "this file system cannot sync a directory, so a power cut may undo the write");
    return 0;
}

bool job_syncs_hold(const struct job *job)
{
    for (size_t i = 0; i < job->result->warning_count; i++)
        if (job->result->warnings[i].code == WARNING_NO_DIRECTORY_SYNC)
            return false;
    return !job->request->no_sync && !job->request->dry_run;
}

struct attributes job_attributes(const struct job *job, struct attributes otherwise)
{
    const struct write_request *request = job->request;
    struct attributes wanted = otherwise;
    if (request->owner.uid != NO_UID)
        wanted.uid = request->owner.uid;
    if (request->owner.gid != NO_GID)
        wanted.gid = request->owner.gid;
    if (request_sets_owner(request))
        wanted.mode = mode_after_chown(wanted.mode);
    if (request->mode != NULL) /* known to be valid */
        (void)parse_mode(request->mode, S_IFREG | wanted.mode, job->umask, &wanted.mode);
    return wanted;
}

void job_fail_rollback(struct job *job, const char *why)
{
    text_append(&job->error->message, "; and cannot bring the old content back: %s",
                why != NULL ? why : strerror(errno));
    job->error->code = ERROR_NEEDS_RECOVERY;
}
