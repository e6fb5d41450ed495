#include "fs/tempfile.h"

#include "base/digest.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/random.h"
#include "base/signals.h"
#include "base/text.h"
#include "fs/copy.h"
#include "fs/lock.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    NAME_ATTEMPTS = 8,
    OWNER_ACCESS = S_IRUSR | S_IWUSR,
    REOPEN_FLAGS = O_NOFOLLOW | O_NONBLOCK
};

bool temp_name_has_stem(const char *name)
{
    return text_starts_with(name, TEMP_PREFIX) &&
           strspn(name + strlen(TEMP_PREFIX), "0123456789abcdef") == TEMP_ID_DIGITS;
}

bool temp_name_is_stem(const char *name)
{
    return temp_name_has_stem(name) && name[TEMP_STEM_LENGTH] == '\0';
}

struct temp_name temp_name(const char *target_name, const char *role)
{
    struct temp_name name;
    const bool is_stem = temp_name_is_stem(target_name);
    const struct digest digest = is_stem ? (struct digest){0} : digest_of_string(target_name);
    (void)snprintf(name.text, sizeof name.text, TEMP_PREFIX "%.*s%s%s%s", TEMP_ID_DIGITS,
                   is_stem ? target_name + strlen(TEMP_PREFIX) : digest.hex,
                   role != NULL ? "-" : "", role != NULL ? role : "", role != NULL ? "~" : "");
    return name;
}

struct temp_name temp_name_of(const char *text)
{
    struct temp_name name;
    (void)snprintf(name.text, sizeof name.text, "%s", text);
    return name;
}

struct temp_name temp_name_extend(const char *name, const char *suffix)
{
    struct temp_name longer;
    const size_t length = strcspn(name, "~");
    (void)snprintf(longer.text, sizeof longer.text, "%.*s-%s%s", (int)length, name, suffix,
                   name + length);
    return longer;
}

struct temp_name temp_name_untilded(const char *name)
{
    struct temp_name shorter;
    (void)snprintf(shorter.text, sizeof shorter.text, "%.*s", (int)strcspn(name, "~"), name);
    return shorter;
}

void temp_name_randomize(char *name)
{
    const uint64_t bits = random_bits();
    char digits[TEMP_ID_DIGITS + 1];
    text_hex(digits, &bits, sizeof bits);
    memcpy(name + strlen(TEMP_PREFIX), digits, TEMP_ID_DIGITS);
}

static int try_lock(const struct directory *directory, int fd)
{
    return lock_try(fd, lock_kind_for(&directory->can));
}

void tempfile_sweep(const struct directory *directory, const char *name, uid_t owner)
{
    struct node node;
    if (node_at(directory->fd, name, &node) < 0 || !S_ISREG(node.mode) || node.uid != owner)
        return;
    AUTO_CLOSE int fd =
        directory->can.remote ? fd_open(directory->fd, name, O_RDWR | REOPEN_FLAGS, 0) : -1;
    if (fd < 0)
        fd = lock_open(directory->fd, name);
    /* A file that may only be read takes no exclusive lock on NFS, but shows whether it has one. */
    const bool unused =
        fd >= 0 && (try_lock(directory, fd) == 0 ||
                    (errno == EBADF && lock_try_shared(fd, lock_kind_for(&directory->can)) == 0));
    /* What cannot be removed now is tried again by the next write. */
    if (unused && node_is_named(fd, directory->fd, name) > 0)
        (void)RETRY(unlinkat(directory->fd, name, 0));
}

/* Fails with EEXIST while the file's name is taken. */
typedef int claim_function(struct tempfile *file, const void *argument);

static int find_name(struct tempfile *file, claim_function *claim, const void *argument,
                     bool may_sweep)
{
    for (unsigned attempt = 0; attempt < NAME_ATTEMPTS; attempt++) {
        if (claim(file, argument) == 0) {
            file->named = true;
            return 0;
        }
        if (errno != EEXIST)
            return -1;
        if (attempt == 0 && may_sweep)
            tempfile_sweep(file->directory, file->name, geteuid());
        else
            temp_name_randomize(file->name);
    }
    errno = EEXIST;
    return -1;
}

/* An odd umask or default ACL must not keep us from our own file. If it does, the open says so. */
static int note_birth(struct tempfile *file)
{
    if (node_of(file->fd, &file->node) < 0)
        return -1;
    if ((file->node.mode & OWNER_ACCESS) != OWNER_ACCESS)
        (void)RETRY(fchmod(file->fd, (file->node.mode & ALLPERMS) | OWNER_ACCESS));
    return 0;
}

/* Nobody can find it, so it needs its lock only if it will go straight to its final name. */
static int create_unnamed(struct tempfile *file, enum temp_naming naming, mode_t mode)
{
    file->fd = fd_open(file->directory->fd, ".", O_TMPFILE | O_RDWR, mode);
    if (file->fd < 0 || note_birth(file) < 0 || (file->hold = fd_duplicate(file->fd)) < 0)
        return -1;
    if (naming == TEMP_NAME_NEVER)
        (void)!try_lock(file->directory, file->hold); /* where locks fail, so do those of others */
    return 0;
}

struct creation {
    mode_t mode;
    bool locked;
};

static int claim_by_creating(struct tempfile *file, const void *argument)
{
    const struct creation *creation = argument;
    const struct directory *directory = file->directory;
    fd_release(&file->fd);
    fd_release(&file->hold);
    file->fd = fd_open(directory->fd, file->name, O_RDWR | O_CREAT | O_EXCL, creation->mode);
    if (file->fd < 0) {
        /* CIFS says this of a name that is on its way out. */
        if (errno == ENOENT && directory->can.remote)
            errno = EEXIST;
        return -1;
    }

    file->named = true;
    if (note_birth(file) < 0)
        return -1;
    /* NFS and CIFS grant a lock only to a descriptor that can write. */
    file->hold = directory->can.remote || !creation->locked ? fd_duplicate(file->fd)
                                                            : lock_open(directory->fd, file->name);
    if (file->hold < 0 && errno != ENOENT)
        return -1;
    if (!creation->locked)
        return 0;

    /* Until the lock is ours, a sweep may take the file for litter. */
    struct node held;
    if (file->hold >= 0 && (try_lock(directory, file->hold) == 0 || errno != EWOULDBLOCK)) {
        const int intact = node_is_named(file->fd, directory->fd, file->name);
        if ((intact < 0 && errno != ENOENT && errno != ESTALE) ||
            (intact > 0 && node_of(file->hold, &held) < 0))
            return -1;
        if (intact > 0 && node_same(&held, &file->node))
            return 0;
    }
    file->named = false;
    errno = EEXIST;
    return -1;
}

void tempfile_redirect(struct tempfile *file, struct directory *directory, struct temp_name name)
{
    free(file->name);
    file->name = copy_string(name.text);
    file->directory = directory;
}

int tempfile_create(struct tempfile *file, struct directory *directory, struct temp_name name,
                    enum temp_naming naming, mode_t mode)
{
    tempfile_discard(file);
    tempfile_redirect(file, directory, name);
    const bool unnamed =
        naming == TEMP_NAME_NEVER || (naming == TEMP_NAME_IF_NEEDED && !directory->can.remote);
    const struct creation creation = {mode, naming != TEMP_NAME_TO_PARK};
    if ((unnamed && create_unnamed(file, naming, mode) == 0) ||
        (naming != TEMP_NAME_NEVER && find_name(file, claim_by_creating, &creation, true) == 0))
        return 0;
    tempfile_discard(file);
    return -1;
}

int tempfile_create_in_memory(struct tempfile *file)
{
    tempfile_discard(file);
    file->fd = RETRY(memfd_create("safewrite", MFD_CLOEXEC));
    file->hold = file->fd < 0 ? -1 : fd_duplicate(file->fd);
    return file->hold < 0 ? -1 : 0;
}

static int claim_as_link(struct tempfile *file, const void *text)
{
    return RETRY(symlinkat(text, file->directory->fd, file->name));
}

int tempfile_create_link(struct tempfile *file, struct directory *directory, struct temp_name name,
                         const char *text)
{
    tempfile_discard(file);
    tempfile_redirect(file, directory, name);
    return find_name(file, claim_as_link, text, false);
}

static int claim_by_aliasing(struct tempfile *file, const void *existing)
{
    return RETRY(linkat(file->directory->fd, existing, file->directory->fd, file->name, 0));
}

/* What has the name may be another run's only way back, and is not locked: it is never swept. */
int tempfile_alias(struct tempfile *file, struct directory *directory, struct temp_name name,
                   const char *existing)
{
    tempfile_discard(file);
    tempfile_redirect(file, directory, name);
    return find_name(file, claim_by_aliasing, existing, false);
}

/* Until Linux 6.10 the first way took a privilege. The way through /proc is slower. */
int tempfile_link_as(const struct tempfile *file, int directory, const char *name)
{
    if (RETRY(linkat(file->hold, "", directory, name, AT_EMPTY_PATH)) == 0)
        return 0;
    return errno != ENOENT ? -1
                           : RETRY(linkat(AT_FDCWD, fd_path(file->hold).text, directory, name,
                                          AT_SYMLINK_FOLLOW));
}

/* The lock must outlast `fd`, and a writable descriptor would keep the file from being run. */
static int hold_by_name(struct tempfile *file)
{
    AUTO_CLOSE int reader = lock_open(file->directory->fd, file->name);
    struct node node;
    if (reader < 0 || node_of(reader, &node) < 0)
        return -1;
    file->named = node_same(&node, &file->node);
    errno = ENOENT;
    if (!file->named)
        return -1;
    (void)!try_lock(file->directory, reader); /* where locks fail, so does the sweep */
    fd_release(&file->hold);
    file->hold = fd_take(&reader);
    return 0;
}

static int claim_by_linking(struct tempfile *file, const void *unused)
{
    (void)unused;
    return tempfile_link_as(file, file->directory->fd, file->name);
}

static int replace_by_named_copy(struct tempfile *file)
{
    AUTO(tempfile_discard) struct tempfile copy = TEMPFILE_INIT;
    copy.directory = file->directory;
    copy.name = copy_string(file->name);
    struct node node;
    if (node_of(file->hold, &node) < 0 ||
        find_name(&copy, claim_by_creating, &(struct creation){OWNER_ACCESS, true}, true) < 0 ||
        copy_exactly((struct copy){file->hold, copy.fd, .length = node.size}) < 0)
        return -1;
    const struct tempfile unnamed = *file;
    *file = copy;
    copy = unnamed;
    return 0;
}

int tempfile_link(struct tempfile *file)
{
    if (file->named)
        return 0;
    if (find_name(file, claim_by_linking, NULL, true) == 0)
        return hold_by_name(file);
    const bool refused = errno_is_refusal(errno) || errno == EOPNOTSUPP || errno == ENOSYS ||
                         errno == EXDEV || errno == ENOENT || errno == EMLINK;
    return refused ? replace_by_named_copy(file) : -1;
}

int tempfile_close(struct tempfile *file)
{
    return file->fd < 0 ? 0 : fd_close(&file->fd);
}

int tempfile_park(struct tempfile *file)
{
    if (!file->named || file->hold < 0)
        return 0;
    if (tempfile_close(file) < 0 || node_of(file->hold, &file->node) < 0)
        return -1;
    fd_release(&file->hold);
    return 0;
}

/* An inode number is free again once the file is closed, so that alone would not do. */
static bool is_as_parked(const struct tempfile *file, const struct node *node)
{
    const struct node *parked = &file->node;
    return (node->mode & S_IFMT) == (parked->mode & S_IFMT) && node->uid == parked->uid &&
           node->size == parked->size &&
           (file->directory->can.unstable_inodes ||
            (node_same(node, parked) && node_same_time(node->born, parked->born)));
}

int tempfile_unpark(struct tempfile *file, bool for_writing)
{
    if (file->hold >= 0)
        return 0;
    AUTO_CLOSE int fd = fd_open(file->directory->fd, file->name,
                                (for_writing ? O_RDWR : O_RDONLY) | REOPEN_FLAGS, 0);
    struct node node;
    if (fd < 0 || node_of(fd, &node) < 0)
        return -1;
    if (!is_as_parked(file, &node)) {
        file->named = false;
        errno = ENOENT;
        return -1;
    }
    if (for_writing && (file->fd = fd_duplicate(fd)) < 0)
        return -1;
    file->hold = fd_take(&fd);
    return 0;
}

int tempfile_check_name(struct tempfile *file)
{
    struct node node;
    int intact = -1;
    if (file->hold >= 0)
        intact = node_is_named(file->hold, file->directory->fd, file->name);
    else if (node_at(file->directory->fd, file->name, &node) == 0)
        intact = is_as_parked(file, &node);
    if (intact > 0)
        return 0;
    if (intact == 0)
        errno = ENOENT;
    file->named = errno != ENOENT;
    return -1;
}

/* If the lock can be had again through the new link, then the old one does not cover that name. */
static void move_lock_to_link(struct tempfile *file, const char *name)
{
    if (file->hold < 0 || !file->directory->can.locks_by_name)
        return;
    AUTO_CLOSE int fd = lock_open(file->directory->fd, name);
    if (fd >= 0 && try_lock(file->directory, fd) == 0) {
        fd_release(&file->hold);
        file->hold = fd_take(&fd);
    }
}

int rename_after_look(int from_directory, const char *from, int directory, const char *to)
{
    struct node node;
    if (node_at(directory, to, &node) == 0)
        errno = EEXIST;
    return errno != ENOENT ? -1 : RETRY(renameat(from_directory, from, directory, to));
}

static int rename_without_replacing(struct tempfile *file, const char *to)
{
    const int directory = file->directory->fd;
    const char *from = file->name;
    if (RETRY(renameat2(directory, from, directory, to, RENAME_NOREPLACE)) == 0)
        return 0;
    if (errno != EINVAL && errno != ENOSYS && errno != EPERM)
        return -1;

    if (RETRY(linkat(directory, from, directory, to, 0)) == 0) {
        move_lock_to_link(file, to);
        (void)RETRY(unlinkat(directory, from, 0)); /* or else the next write sweeps it */
        return 0;
    }
    if (errno != EPERM && errno != EOPNOTSUPP && errno != ENOSYS)
        return -1;

    return rename_after_look(directory, from, directory, to);
}

int tempfile_rename(struct tempfile *file, const char *name, bool replace)
{
    const int directory = file->directory->fd;
    if (!file->named)
        return tempfile_link_as(file, directory, name);
    if ((replace ? RETRY(renameat(directory, file->name, directory, name))
                 : rename_without_replacing(file, name)) < 0)
        return -1;
    file->named = false;
    return 0;
}

int tempfile_exchange(struct tempfile *file, const char *name)
{
    const int directory = file->directory->fd;
    return RETRY(renameat2(directory, file->name, directory, name, RENAME_EXCHANGE));
}

bool tempfile_discard(struct tempfile *file)
{
    const int saved = errno;
    bool gone =
        !file->named || RETRY(unlinkat(file->directory->fd, file->name, 0)) == 0 || errno == ENOENT;
    /* A sticky directory holds on to a file that was given away, unless we take it back. */
    if (!gone && errno == EPERM && tempfile_unpark(file, false) == 0 &&
        RETRY(fchown(file->hold, geteuid(), (gid_t)-1)) == 0)
        gone = RETRY(unlinkat(file->directory->fd, file->name, 0)) == 0;
    fd_release(&file->fd);
    fd_release(&file->hold);
    free(file->name);
    *file = TEMPFILE_INIT;
    errno = saved;
    return gone;
}
