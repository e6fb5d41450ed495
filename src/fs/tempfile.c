#include "fs/tempfile.h"

#include "base/digest.h"
#include "base/fd.h"
#include "base/random.h"
#include "base/signals.h"
#include "base/text.h"
#include "fs/lock.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    ID_DIGITS = 16,
    NAME_ATTEMPTS = 8,
    OWNER_ACCESS = S_IRUSR | S_IWUSR
};

struct temp_name temp_name(const char *target_name, const char *role)
{
    struct temp_name name;
    (void)snprintf(name.text, sizeof name.text, TEMP_PREFIX "%.*s-%s", ID_DIGITS,
                   digest_of_string(target_name).hex, role);
    return name;
}

static void randomize(struct temp_name *name)
{
    const uint64_t bits = random_bits();
    char digits[ID_DIGITS + 1];
    text_hex(digits, &bits, sizeof bits);
    memcpy(name->text + strlen(TEMP_PREFIX), digits, ID_DIGITS);
}

void tempfile_sweep(int directory, struct temp_name name, uid_t owner)
{
    struct node node;
    if (node_at(directory, name.text, &node) < 0 || !S_ISREG(node.mode) || node.uid != owner)
        return;
    AUTO_CLOSE int fd = lock_open(directory, name.text);
    /* What cannot be removed now is tried again by the next write. */
    if (fd >= 0 && lock_try(fd, LOCK_WHOLE) == 0 && node_is_named(fd, directory, name.text) > 0)
        (void)RETRY(unlinkat(directory, name.text, 0));
}

/* Calls `claim`, which fails with EEXIST while the name is taken, until the file has one. */
static int find_name(struct tempfile *file, int (*claim)(struct tempfile *, const void *),
                     const void *argument)
{
    for (unsigned attempt = 0; attempt < NAME_ATTEMPTS; attempt++) {
        if (claim(file, argument) == 0) {
            file->named = true;
            return 0;
        }
        if (errno != EEXIST)
            return -1;
        if (attempt == 0)
            tempfile_sweep(file->directory, file->name, geteuid());
        else
            randomize(&file->name);
    }
    errno = EEXIST;
    return -1;
}

/* An odd umask or default ACL must not keep us from our own file. If it does, the open says so. */
static int note_birth(struct tempfile *file)
{
    if (node_of(file->fd, &file->born_as) < 0)
        return -1;
    if ((file->born_as.mode & OWNER_ACCESS) != OWNER_ACCESS)
        (void)RETRY(fchmod(file->fd, (file->born_as.mode & ALLPERMS) | OWNER_ACCESS));
    return 0;
}

static int duplicate(int fd)
{
    return RETRY(fcntl(fd, F_DUPFD_CLOEXEC, 0));
}

static int create_unnamed(struct tempfile *file, enum temp_naming naming, mode_t mode)
{
    file->fd = fd_open(file->directory, ".", O_TMPFILE | O_RDWR, mode);
    if (file->fd < 0 || note_birth(file) < 0)
        return -1;
    /* Without /proc there is no second way in, and a named file serves better if one may be had. */
    file->hold = fd_open(AT_FDCWD, fd_path(file->fd).text, O_RDONLY, 0);
    if (file->hold < 0 && naming == TEMP_NAME_NEVER)
        file->hold = duplicate(file->fd);
    if (file->hold < 0)
        return -1;
    /* Where locks fail, so does the sweep that looks for this one. */
    (void)!lock_try(file->hold, LOCK_WHOLE);
    return 0;
}

static int claim_by_creating(struct tempfile *file, const void *mode)
{
    fd_release(&file->fd);
    fd_release(&file->hold);
    const char *name = file->name.text;
    file->fd = fd_open(file->directory, name, O_RDWR | O_CREAT | O_EXCL, *(const mode_t *)mode);
    if (file->fd < 0)
        return -1;

    file->named = true;
    if (note_birth(file) < 0)
        return -1;
    file->hold = lock_open(file->directory, name);
    if (file->hold < 0 && errno != ENOENT)
        return -1;
    /* Until the lock is ours, a sweep may take the file for litter. */
    struct node held;
    if (file->hold >= 0 && (lock_try(file->hold, LOCK_WHOLE) == 0 || errno != EWOULDBLOCK)) {
        const int intact = node_is_named(file->fd, file->directory, name);
        if ((intact < 0 && errno != ENOENT) || node_of(file->hold, &held) < 0)
            return -1;
        if (intact > 0 && node_same(&held, &file->born_as))
            return 0;
    }
    file->named = false;
    errno = EEXIST;
    return -1;
}

int tempfile_redirect(struct tempfile *file, int directory, struct temp_name name)
{
    fd_release(&file->directory);
    file->directory = duplicate(directory);
    file->name = name;
    return file->directory < 0 ? -1 : 0;
}

int tempfile_create(struct tempfile *file, int directory, struct temp_name name,
                    enum temp_naming naming, mode_t mode)
{
    tempfile_discard(file);
    if (tempfile_redirect(file, directory, name) == 0 &&
        ((naming != TEMP_NAME_AT_ONCE && create_unnamed(file, naming, mode) == 0) ||
         (naming != TEMP_NAME_NEVER && find_name(file, claim_by_creating, &mode) == 0)))
        return 0;
    tempfile_discard(file);
    return -1;
}

int tempfile_create_in_memory(struct tempfile *file)
{
    tempfile_discard(file);
    file->fd = RETRY(memfd_create("safewrite", MFD_CLOEXEC));
    file->hold = file->fd < 0 ? -1 : duplicate(file->fd);
    return file->hold < 0 ? -1 : 0;
}

static int claim_by_aliasing(struct tempfile *file, const void *existing)
{
    return RETRY(linkat(file->directory, existing, file->directory, file->name.text, 0));
}

int tempfile_alias(struct tempfile *file, int directory, struct temp_name name,
                   const char *existing)
{
    tempfile_discard(file);
    return tempfile_redirect(file, directory, name) < 0
               ? -1
               : find_name(file, claim_by_aliasing, existing);
}

/* The way through /proc takes no privilege; the other did until Linux 6.10. */
static int claim_by_linking(struct tempfile *file, const void *name)
{
    const struct fd_path path = fd_path(file->hold);
    if (RETRY(linkat(AT_FDCWD, path.text, file->directory, name, AT_SYMLINK_FOLLOW)) == 0)
        return 0;
    return errno != ENOENT ? -1
                           : RETRY(linkat(file->hold, "", file->directory, name, AT_EMPTY_PATH));
}

int tempfile_link(struct tempfile *file)
{
    return file->named ? 0 : find_name(file, claim_by_linking, file->name.text);
}

int tempfile_close(struct tempfile *file)
{
    return fd_close(&file->fd);
}

static int rename_without_replacing(int directory, const char *from, const char *to)
{
    if (RETRY(renameat2(directory, from, directory, to, RENAME_NOREPLACE)) == 0)
        return 0;
    if (errno != EINVAL && errno != ENOSYS && errno != EPERM)
        return -1;

    if (RETRY(linkat(directory, from, directory, to, 0)) == 0) {
        (void)RETRY(unlinkat(directory, from, 0)); /* or else the next write sweeps it */
        return 0;
    }
    if (errno != EPERM && errno != EOPNOTSUPP && errno != ENOSYS)
        return -1;

    /* With neither call, only a lock keeps others out between the look and the rename. */
    struct node node;
    if (node_at(directory, to, &node) == 0)
        errno = EEXIST;
    return errno != ENOENT ? -1 : RETRY(renameat(directory, from, directory, to));
}

int tempfile_rename(struct tempfile *file, const char *name, bool replace)
{
    if (!file->named)
        return claim_by_linking(file, name);

    /* In a directory that others can write, the name may no longer be our file's. */
    const char *from = file->name.text;
    const int intact = file->hold < 0 ? true : node_is_named(file->hold, file->directory, from);
    if (intact == 0)
        errno = ENOENT;
    if (intact <= 0) {
        file->named = errno != ENOENT;
        return -1;
    }
    if ((replace ? RETRY(renameat(file->directory, from, file->directory, name))
                 : rename_without_replacing(file->directory, from, name)) < 0)
        return -1;
    file->named = false;
    return 0;
}

void tempfile_discard(struct tempfile *file)
{
    const int saved = errno;
    /* A sticky directory holds on to a file that was given away, unless we take it back. */
    if (file->named && RETRY(unlinkat(file->directory, file->name.text, 0)) < 0 && errno == EPERM &&
        RETRY(fchown(file->hold, geteuid(), (gid_t)-1)) == 0)
        (void)RETRY(unlinkat(file->directory, file->name.text, 0));
    fd_release(&file->fd);
    fd_release(&file->hold);
    fd_release(&file->directory);
    *file = TEMPFILE_INIT;
    errno = saved;
}
