#include "cli/format/output.h"

#include "base/fd.h"
#include "base/signals.h"
#include "cli/write_report.h"
#include "write/transaction.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>

FILE *spool_open(struct error *error)
{
    const char *directory = secure_getenv("TMPDIR");
    AUTO_CLOSE int fd = fd_open(AT_FDCWD, directory != NULL ? directory : "/tmp",
                                O_TMPFILE | O_EXCL | O_RDWR, S_IRUSR | S_IWUSR);
    if (fd < 0)
        fd = memfd_create("checkperm", MFD_CLOEXEC);
    FILE *spool = fd >= 0 ? fdopen(fd, "w+") : NULL;
    if (spool == NULL)
        error_set_errno(error, ERROR_IO, "cannot make a temporary file for the results");
    else
        (void)fd_take(&fd);
    return spool;
}

static int go_to_start(FILE *spool)
{
    return fflush(spool) != 0 || ferror(spool) ? -1 : fseeko(spool, 0, SEEK_SET);
}

int spool_copy(FILE *spool, FILE *to)
{
    if (go_to_start(spool) < 0)
        return -1;
    char buffer[BUFSIZ];
    for (size_t size; (size = fread(buffer, 1, sizeof buffer, spool)) > 0;)
        (void)fwrite(buffer, 1, size, to);
    return ferror(spool) ? -1 : 0;
}

static void tell(void *context, enum news news, const char *path, const char *text)
{
    (void)context;
    if (news == NEWS_WARNING)
        report_line(path, "warning: ", text);
}

static void ignore_bytes(void *context, off_t bytes, bool ended)
{
    (void)context, (void)bytes, (void)ended;
}

static void ignore_files(void *context, const char *verb, size_t done, size_t total)
{
    (void)context, (void)verb, (void)done, (void)total;
}

bool spool_save(FILE *spool, const char *path, struct viewpoint *host, struct error *error)
{
    if (go_to_start(spool) < 0 || RETRY(dup2(fileno(spool), STDIN_FILENO)) < 0 ||
        lseek(STDIN_FILENO, 0, SEEK_SET) < 0)
        return fail_errno(error, ERROR_IO, "cannot write the report %s", path);

    struct write_part part = {WRITE_REQUEST_INIT, &path, 1};
    part.request.allow_empty = true;
    struct write_order order = WRITE_ORDER_INIT;
    order.viewpoint = host;
    order.parts = &part;
    order.part_count = 1;
    AUTO(write_results_release) struct write_results results = {0};
    signals_catch();
    transaction_run(&order, &(struct observer){tell, ignore_bytes, ignore_files, false, NULL},
                    &results);
    signals_reraise();

    const struct error *cause = &results.members[0].error;
    return cause->code == ERROR_NONE ||
           fail(error, ERROR_IO, cause->errnum, "cannot write the report %s: %s", path,
                cause->message);
}
