#include "fs/identity.h"

#include "base/error.h"
#include "base/fd.h"
#include "base/signals.h"
#include "fs/nfs4_acl.h"

#include <linux/fs.h>
#include <linux/limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
    KEPT_FLAGS = FS_SECRM_FL | FS_UNRM_FL | FS_COMPR_FL | FS_SYNC_FL | FS_NODUMP_FL |
                 FS_NOATIME_FL | FS_NOCOMP_FL | FS_JOURNAL_DATA_FL | FS_NOTAIL_FL | FS_NOCOW_FL |
                 FS_DAX_FL | FS_VERITY_FL,
    STORAGE_FLAGS = FS_COMPR_FL | FS_NOCOMP_FL,
    KEPT_EXTENDED_FLAGS = FS_XFLAG_REALTIME | FS_XFLAG_EXTSIZE | FS_XFLAG_NODEFRAG |
                          FS_XFLAG_FILESTREAM | FS_XFLAG_COWEXTSIZE,
};

#define COMPRESSION_ATTRIBUTE "btrfs.compression"

/* Whether errno says "not for you" or "not here", as opposed to a fault. */
static bool refused(void)
{
    return errno_is_refusal(errno) || errno == EOPNOTSUPP || errno == ENOSYS || errno == ENOTTY ||
           errno == EINVAL || errno == EOVERFLOW || errno == EXDEV || errno == E2BIG ||
           errno == ERANGE;
}

/* With `name`, the value of that attribute; without, the list of names. */
static ssize_t query_xattr(int fd, const char *name, char *buffer, size_t size)
{
    const ssize_t length =
        RETRY(name != NULL ? fgetxattr(fd, name, buffer, size) : flistxattr(fd, buffer, size));
    if (length >= 0 || errno != EBADF)
        return length;
    const struct fd_path path = fd_path(fd);
    return RETRY(name != NULL ? getxattr(path.text, name, buffer, size)
                              : listxattr(path.text, buffer, size));
}

static int capture_xattrs(int fd, struct identity *identity)
{
    /* The kernel allocates as much as it is offered, and most files have no attributes. */
    ssize_t names_size = query_xattr(fd, NULL, NULL, 0);
    AUTO_FREE char *names = names_size > 0 ? resize(NULL, XATTR_LIST_MAX, 1) : NULL;
    if (names != NULL)
        names_size = query_xattr(fd, NULL, names, XATTR_LIST_MAX);
    if (names_size < 0) {
        identity->no_xattrs = errno == EOPNOTSUPP || errno == ENOSYS;
        if (!identity->no_xattrs)
            identity->unreadable |= ASPECT_XATTR | ASPECT_ACL;
        return refused() || errno == ENOENT ? 0 : -1;
    }

    if (names_size == 0)
        return 0;

    AUTO_FREE char *value = resize(NULL, XATTR_SIZE_MAX, 1);
    for (const char *name = names; name < names + names_size; name += strlen(name) + 1) {
        if (strcmp(name, "security.ima") == 0 || strcmp(name, "security.evm") == 0 ||
            strcmp(name, MARK_ATTRIBUTE) == 0)
            continue;
        const bool is_acl = strcmp(name, ACL_ACCESS_ATTRIBUTE) == 0;
        const bool is_nfs4_acl = strcmp(name, NFS4_ACL_ATTRIBUTE) == 0;
        const ssize_t size = query_xattr(fd, name, value, XATTR_SIZE_MAX);
        if (size < 0 && errno == ENODATA)
            continue;
        if (size < 0 && !refused())
            return -1;

        if (size < 0) {
            identity->unreadable |= is_acl || is_nfs4_acl ? ASPECT_ACL : ASPECT_XATTR;
        } else if (is_acl) {
            identity->acl = acl_decode(value, (size_t)size);
        } else {
            struct xattr *slot = is_nfs4_acl ? &identity->nfs4_acl : &identity->capability;
            if (!is_nfs4_acl && strcmp(name, CAPABILITY_ATTRIBUTE) != 0) {
                identity->xattrs =
                    resize(identity->xattrs, identity->xattr_count + 1, sizeof *identity->xattrs);
                slot = &identity->xattrs[identity->xattr_count++];
            }
            *slot =
                (struct xattr){copy_string(name), copy_bytes(value, (size_t)size), (size_t)size};
        }
    }
    return 0;
}

static int capture_flags(int fd, struct inode_flags *out)
{
    unsigned flags = 0;
    struct fsxattr extended = {0};
    if ((RETRY(ioctl(fd, FS_IOC_GETFLAGS, &flags)) < 0 ||
         RETRY(ioctl(fd, FS_IOC_FSGETXATTR, &extended)) < 0) &&
        !refused() && errno != EBADF)
        return -1;
    *out = (struct inode_flags){
        .flags = flags & KEPT_FLAGS,
        .extended_flags = extended.fsx_xflags & KEPT_EXTENDED_FLAGS,
        .project = extended.fsx_projid,
        .extent_size = extended.fsx_extsize,
        .cow_extent_size = extended.fsx_cowextsize,
    };
    return 0;
}

int identity_capture(int fd, struct identity *identity)
{
    struct node node;
    if (node_of(fd, &node) < 0)
        return -1;
    *identity = (struct identity){.uid = node.uid, .gid = node.gid, .mode = node.mode & ALLPERMS};
    return capture_xattrs(fd, identity) < 0 ? -1 : capture_flags(fd, &identity->flags);
}

static struct xattr xattr_copy(const struct xattr *xattr)
{
    return xattr->name == NULL ? *xattr
                               : (struct xattr){copy_string(xattr->name),
                                                copy_bytes(xattr->value, xattr->size), xattr->size};
}

struct identity identity_copy(const struct identity *identity)
{
    struct identity copy = *identity;
    copy.acl = acl_copy(&identity->acl);
    copy.nfs4_acl = xattr_copy(&identity->nfs4_acl);
    copy.capability = xattr_copy(&identity->capability);
    copy.xattrs = copy.xattr_count > 0 ? resize(NULL, copy.xattr_count, sizeof *copy.xattrs) : NULL;
    for (size_t i = 0; i < copy.xattr_count; i++)
        copy.xattrs[i] = xattr_copy(&identity->xattrs[i]);
    return copy;
}

static void xattr_release(struct xattr *xattr)
{
    free(xattr->name);
    free(xattr->value);
    *xattr = (struct xattr){0};
}

void identity_release(struct identity *identity)
{
    for (size_t i = 0; i < identity->xattr_count; i++)
        xattr_release(&identity->xattrs[i]);
    free(identity->xattrs);
    xattr_release(&identity->capability);
    xattr_release(&identity->nfs4_acl);
    acl_release(&identity->acl);
    *identity = (struct identity){0};
}

static bool nfs4_acl_adds_to_mode(const struct identity *identity)
{
    const struct xattr *acl = &identity->nfs4_acl;
    return acl->name != NULL && nfs4_acl_names_others(acl->value, acl->size);
}

void identity_set_mode(struct identity *identity, mode_t mode)
{
    /* An NFS 4 ACL would bring the old mode back, and only the server knows how to change it. */
    if ((identity->mode ^ mode) & ACCESSPERMS) {
        if (nfs4_acl_adds_to_mode(identity) && !identity->inherits)
            identity->unreadable |= ASPECT_ACL;
        xattr_release(&identity->nfs4_acl);
    }
    identity->mode = mode;
    acl_set_mode(&identity->acl, mode);
}

void identity_degrade(struct identity *wanted, const struct node *actual, unsigned lost)
{
    const mode_t owner = (wanted->mode >> 6) & S_IRWXO;
    const mode_t group = (wanted->mode >> 3) & S_IRWXO;
    const mode_t other = wanted->mode & S_IRWXO;

    /* Where people may move from one class to another, both get only what everybody had. */
    if ((lost & (ASPECT_GROUP | ASPECT_ACL)) ||
        ((lost & ASPECT_OWNER) && ((group | other) & ~owner))) {
        const bool unknown = (wanted->unreadable & ASPECT_ACL) || nfs4_acl_adds_to_mode(wanted);
        mode_t everybody = unknown ? 0 : owner & group & other;
        for (size_t i = 0; i < wanted->acl.count; i++)
            everybody &= wanted->acl.entries[i].rights;
        acl_release(&wanted->acl);
        xattr_release(&wanted->nfs4_acl);
        wanted->unreadable &= ~(unsigned)ASPECT_ACL;
        wanted->mode = (wanted->mode & ~(mode_t)(S_IRWXG | S_IRWXO)) | everybody << 3 | everybody;
    }
    if (lost & ASPECT_OWNER) {
        wanted->uid = actual->uid;
        wanted->mode &= ~(mode_t)S_ISUID;
    }
    if (lost & ASPECT_GROUP) {
        wanted->gid = actual->gid;
        wanted->mode &= ~(mode_t)S_ISGID;
    }
}

static const struct xattr *find_xattr(const struct identity *identity, const char *name)
{
    for (size_t i = 0; i < identity->xattr_count; i++)
        if (strcmp(identity->xattrs[i].name, name) == 0)
            return &identity->xattrs[i];
    return NULL;
}

static bool same_value(const struct xattr *a, const struct xattr *b)
{
    return a->size == b->size && memcmp(a->value, b->value, a->size) == 0;
}

static bool has_xattr(const struct identity *identity, const struct xattr *wanted)
{
    const struct xattr *found = find_xattr(identity, wanted->name);
    return found != NULL && same_value(found, wanted);
}

static bool has_nfs4_acl(const struct identity *actual, const struct identity *wanted)
{
    if (wanted->inherits)
        return true;
    return wanted->nfs4_acl.name == NULL
               ? !nfs4_acl_adds_to_mode(actual)
               : actual->nfs4_acl.name != NULL && same_value(&actual->nfs4_acl, &wanted->nfs4_acl);
}

static unsigned differences(const struct identity *actual, const struct identity *wanted)
{
    bool same_xattrs = actual->xattr_count == wanted->xattr_count;
    for (size_t i = 0; same_xattrs && i < wanted->xattr_count; i++)
        same_xattrs = has_xattr(actual, &wanted->xattrs[i]);

    return (actual->uid != wanted->uid ? ASPECT_OWNER : 0U) |
           (actual->gid != wanted->gid ? ASPECT_GROUP : 0U) |
           (actual->mode != wanted->mode ? ASPECT_MODE : 0U) |
           (!acl_equal(&actual->acl, &wanted->acl) || !has_nfs4_acl(actual, wanted) ? ASPECT_ACL
                                                                                    : 0U) |
           (!same_xattrs ? ASPECT_XATTR : 0U) |
           (memcmp(&actual->flags, &wanted->flags, sizeof actual->flags) != 0 ? ASPECT_FLAGS : 0U);
}

bool identity_equal(const struct identity *a, const struct identity *b)
{
    return differences(a, b) == 0;
}

/* Each step of identity_apply() may be refused, and the comparison at the end will say so. */
struct attempt {
    int fd;
    bool changed;
    int fault; /* the first errno that was not a refusal */
};

static bool tried(struct attempt *attempt, int result)
{
    attempt->changed = true;
    if (result < 0 && !refused() && attempt->fault == 0)
        attempt->fault = errno;
    return result >= 0;
}

static bool set_xattr(struct attempt *attempt, const struct xattr *xattr)
{
    return tried(attempt, RETRY(fsetxattr(attempt->fd, xattr->name, xattr->value, xattr->size, 0)));
}

static void apply_xattrs(struct attempt *attempt, const struct identity *current,
                         const struct identity *wanted)
{
    for (size_t i = 0; i < current->xattr_count; i++)
        if (find_xattr(wanted, current->xattrs[i].name) == NULL)
            tried(attempt, RETRY(fremovexattr(attempt->fd, current->xattrs[i].name)));
    for (size_t i = 0; i < wanted->xattr_count; i++)
        if (!has_xattr(current, &wanted->xattrs[i]))
            set_xattr(attempt, &wanted->xattrs[i]);
}

static void apply_flags(struct attempt *attempt, const struct inode_flags *current,
                        const struct inode_flags *wanted)
{
    unsigned flags = 0;
    if (current->flags != wanted->flags &&
        tried(attempt, RETRY(ioctl(attempt->fd, FS_IOC_GETFLAGS, &flags)))) {
        flags = (flags & ~(unsigned)KEPT_FLAGS) | wanted->flags;
        tried(attempt, RETRY(ioctl(attempt->fd, FS_IOC_SETFLAGS, &flags)));
    }

    struct inode_flags rest = *current;
    rest.flags = wanted->flags;
    struct fsxattr extended;
    if (memcmp(&rest, wanted, sizeof rest) != 0 &&
        tried(attempt, RETRY(ioctl(attempt->fd, FS_IOC_FSGETXATTR, &extended)))) {
        extended.fsx_xflags &= ~(unsigned)KEPT_EXTENDED_FLAGS;
        extended.fsx_xflags |= wanted->extended_flags;
        extended.fsx_projid = wanted->project;
        extended.fsx_extsize = wanted->extent_size;
        extended.fsx_cowextsize = wanted->cow_extent_size;
        tried(attempt, RETRY(ioctl(attempt->fd, FS_IOC_FSSETXATTR, &extended)));
    }
}

static bool apply_acls(struct attempt *attempt, const struct identity *current,
                       const struct identity *wanted)
{
    return (acl_equal(&current->acl, &wanted->acl) ||
            tried(attempt, acl_write(attempt->fd, &wanted->acl))) &&
           (has_nfs4_acl(current, wanted) ||
            (wanted->nfs4_acl.name != NULL && set_xattr(attempt, &wanted->nfs4_acl)));
}

/*
 * An NFS 4 ACL has already set the mode, but a client that holds a write delegation shows the
 * earlier one until a chmod. That lets the server rewrite the ACL, so the ACL is set again. One
 * that names users or groups is not put at risk, since it may keep out somebody whom the mode lets
 * in.
 */
static void apply_mode(struct attempt *attempt, const struct identity *wanted, mode_t mode)
{
    const bool set_by_acl = wanted->nfs4_acl.name != NULL && !wanted->inherits;
    if (set_by_acl && nfs4_acl_adds_to_mode(wanted) && !(mode & S_ISVTX))
        return;
    if (tried(attempt, RETRY(fchmod(attempt->fd, mode))) && set_by_acl)
        set_xattr(attempt, &wanted->nfs4_acl);
}

bool identity_steers_storage(const struct identity *identity)
{
    return (identity->flags.flags & STORAGE_FLAGS) || identity->flags.extent_size != 0 ||
           (identity->flags.extended_flags & FS_XFLAG_REALTIME) ||
           find_xattr(identity, COMPRESSION_ATTRIBUTE) != NULL;
}

int identity_apply_storage(int fd, const struct identity *wanted)
{
    struct inode_flags current;
    if (!identity_steers_storage(wanted))
        return 0;
    if (capture_flags(fd, &current) < 0)
        return -1;
    struct inode_flags storage = wanted->flags;
    storage.flags = (current.flags & ~(unsigned)STORAGE_FLAGS) | (storage.flags & STORAGE_FLAGS);
    storage.project = current.project; /* another would keep the file from getting a name */

    struct attempt attempt = {.fd = fd};
    apply_flags(&attempt, &current, &storage);
    const struct xattr *method = find_xattr(wanted, COMPRESSION_ATTRIBUTE);
    if (method != NULL)
        set_xattr(&attempt, method);
    errno = attempt.fault;
    return attempt.fault != 0 ? -1 : 0;
}

/* Some file systems accept a chown and do nothing, so only a look tells. */
static bool change_ids(struct attempt *attempt, uid_t uid, gid_t gid)
{
    struct node node;
    return tried(attempt, RETRY(fchown(attempt->fd, uid, gid))) &&
           tried(attempt, node_of(attempt->fd, &node)) && (uid == (uid_t)-1 || node.uid == uid) &&
           (gid == (gid_t)-1 || node.gid == gid);
}

static int target_moved(int fd, bool wholly, struct identity *identity)
{
    if (wholly) {
        identity_release(identity);
        return identity_capture(fd, identity);
    }
    struct node node;
    if (node_of(fd, &node) < 0)
        return -1;
    identity->uid = node.uid;
    identity->gid = node.gid;
    identity->mode = node.mode & ALLPERMS;
    return 0;
}

/*
 * The order matters. The group and the ACL come before the mode, whose group bits would otherwise
 * go to the wrong people. The owner comes after all three, because without CAP_FOWNER nothing can
 * be set on a file once it is given away. Setuid and setgid come last, because chown clears them
 * and because they must never stand on a file that is still ours.
 */
int identity_apply(int fd, const struct identity *wanted)
{
    AUTO(identity_release) struct identity current = {0};
    if (identity_capture(fd, &current) < 0)
        return -1;
    struct attempt attempt = {.fd = fd};

    const bool group_kept =
        current.gid == wanted->gid || change_ids(&attempt, (uid_t)-1, wanted->gid);
    apply_xattrs(&attempt, &current, wanted);
    apply_flags(&attempt, &current.flags, &wanted->flags);
    const bool acl_kept =
        group_kept && !(wanted->unreadable & ASPECT_ACL) && apply_acls(&attempt, &current, wanted);

    /* A change of mode or owner touches nothing else, unless the file has more than those. */
    const bool has_more = attempt.changed || current.acl.count > 0 || current.xattr_count > 0 ||
                          current.nfs4_acl.name != NULL;

    const mode_t plain_mode = wanted->mode & ~SETID_BITS;
    if (acl_kept && current.mode != plain_mode)
        apply_mode(&attempt, wanted, plain_mode);
    const bool owner_kept =
        current.uid == wanted->uid || change_ids(&attempt, wanted->uid, (gid_t)-1);
    if (acl_kept && owner_kept && plain_mode != wanted->mode)
        tried(&attempt, RETRY(fchmod(fd, wanted->mode)));

    if (attempt.fault != 0) {
        errno = attempt.fault;
        return -1;
    }
    if (attempt.changed && target_moved(fd, has_more, &current) < 0)
        return -1;
    /* What was held back for the sake of something else is not itself the obstacle. */
    const unsigned held_back = (group_kept ? 0U : ASPECT_ACL) | (acl_kept ? 0U : ASPECT_MODE);
    return (int)((differences(&current, wanted) & ~held_back) | wanted->unreadable);
}

int identity_approximate(int fd, struct identity *wanted, unsigned forgo)
{
    /* Each round settles for more, and what is settled cannot be lost again, so this ends. */
    const unsigned guarding = ASPECT_OWNER | ASPECT_GROUP | ASPECT_ACL;
    for (unsigned settled = forgo;;) {
        struct node actual;
        if (node_of(fd, &actual) < 0)
            return -1;
        identity_degrade(wanted, &actual, settled);
        const int lost = identity_apply(fd, wanted);
        if (lost < 0)
            return -1;
        if (((unsigned)lost & guarding & ~settled) == 0)
            return lost | (int)settled;
        settled |= (unsigned)lost & guarding;
    }
}

mode_t mode_after_chown(mode_t mode)
{
    /* Setgid without group execute grants nothing, and chown leaves it. */
    return mode & ~(mode & S_IXGRP ? SETID_BITS : S_ISUID);
}

mode_t mode_of_new_file(int directory, mode_t asked, mode_t creation_mask)
{
    AUTO(acl_release) struct acl inherited = acl_read(directory, ACL_DEFAULT_ATTRIBUTE);
    if (inherited.count > 0)
        return asked & acl_mode(&inherited);
    /* A default ACL that we cannot see may be narrower than the umask. */
    return (inherited.unreadable ? asked & S_IRWXU : asked) & ~creation_mask;
}

struct attributes identity_attributes(const struct identity *identity)
{
    return (struct attributes){identity->mode, identity->uid, identity->gid};
}
