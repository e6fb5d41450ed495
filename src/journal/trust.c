#include "journal/trust.h"

#include "access/rules.h"
#include "fs/identity.h"

#include <endian.h>
#include <linux/capability.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

bool trusts_owner(const struct user *caller, const struct location *at, uid_t uid)
{
    return uid == caller->uid || uid == 0 ||
           (at->walk.end == WALK_FOUND && uid == location_node(at)->uid &&
            !id_may_be_unmapped(&caller->uids, uid));
}

bool is_ours_alone(const struct user *caller, const struct node *node)
{
    return (node->uid == caller->uid || node->uid == 0) && !(node->mode & (S_IWGRP | S_IWOTH));
}

bool is_shared_directory(const struct directory *directory)
{
    return (directory->node.mode & S_ISVTX) && (directory->node.mode & (S_IWGRP | S_IWOTH));
}

/* The target then has the same, so a file with these rights tells nobody anything new. */
mode_t imposed_rights(const struct location *at)
{
    if (!may_impose_identity(&at->directory->can))
        return 0;
    return (at->walk.end == WALK_FOUND ? location_node(at)->mode : ACCESSPERMS) &
           (S_IRWXG | S_IRWXO);
}

/*
 * The directory's owner could replace the file anyway. Where there is no file, a marker can do no
 * harm, but a stranger in a shared directory must not be able to block the name with one.
 */
bool trusts_marker(const struct user *caller, const struct location *at, bool in_place, uid_t owner)
{
    const struct node *directory = &at->directory->node;
    return trusts_owner(caller, at, owner) ||
           (!in_place && (owner == directory->uid ||
                          (at->walk.end != WALK_FOUND && !(directory->mode & S_ISVTX))));
}

static struct user user_from_database(const struct user *caller, uid_t uid)
{
    return user_of_id(&(struct user){.accounts = caller->accounts}, uid, NO_GID);
}

/*
 * The group of a file that they have left proves nothing: a setgid directory gives it to
 * anybody.
 */
bool is_fellow_writer(const struct user *caller, struct location *at, uid_t uid)
{
    AUTO(acl_release) struct acl acl = acl_read(location_handle(at), ACL_ACCESS_ATTRIBUTE);
    struct object target = at->walk.target;
    target.acl = acl;
    AUTO(user_release) struct user user = user_from_database(caller, uid);
    AUTO(verdict_release) struct verdict verdict = {0};
    may_access(&user, &target, W_OK, &verdict);
    return verdict.blocker_count == 0;
}

bool could_rename(const struct user *caller, uid_t uid, const struct directory *directory,
                  const struct node *file)
{
    return uid == 0 || uid == caller->uid || !(directory->node.mode & S_ISVTX) ||
           uid == file->uid || uid == directory->node.uid;
}

uint64_t acl_fingerprint(int fd)
{
    AUTO(acl_release) struct acl acl = acl_read(fd, ACL_ACCESS_ATTRIBUTE);
    uint64_t fingerprint = acl.unreadable;
    for (size_t i = 0; i < acl.count; i++) {
        const struct acl_entry *entry = &acl.entries[i];
        const bool named = entry->tag == ACL_USER || entry->tag == ACL_GROUP;
        const uint32_t fields[] = {htole32(entry->tag), htole32(entry->rights),
                                   htole32(named ? entry->id : 0)};
        if (named || entry->tag == ACL_GROUP_OBJ)
            fingerprint = XXH3_64bits_withSeed(fields, sizeof fields, fingerprint);
    }
    return fingerprint;
}

bool admits_new_reader(const struct user *caller, const struct undo_header *header,
                       const struct node *copy, struct attributes now, uint64_t acl)
{
    const mode_t everybody = S_IRGRP | S_IROTH;
    const struct attributes old = header->before;
    if (((old.mode & everybody) == everybody && header->acl == 0) ||
        (copy->mode & everybody) == everybody)
        return false;

    /* The bits for the group and for others mean the same people only under the same ACL. */
    const mode_t allowed = (now.gid == old.gid && acl == header->acl ? old.mode : 0) |
                           (now.gid == copy->gid && acl == 0 ? copy->mode : 0);
    if (now.mode & everybody & ~allowed)
        return true;
    /* An owner can change the mode, and so is always let in. */
    if (now.uid == old.uid || now.uid == copy->uid || now.uid == 0)
        return false;
    AUTO(user_release) struct user owner = user_from_database(caller, now.uid);
    return header->acl != 0 || !(old.mode & S_IRGRP) || !user_in_group(&owner, old.gid);
}

/*
 * A copy that is not authentic changes no owner, and one of an append, which proves little
 * knowledge of the file, no mode either. Setuid and setgid come back only where the write must have
 * cleared them, and nobody else can have had a hand in the content.
 */
void limit_attributes(const struct user *caller, enum copy_trust trust, struct attributes now,
                      struct undo_header *header)
{
    const bool cleared_by_write = !user_has_capability(caller, CAP_FSETID) ||
                                  !attributes_equal(header->before, header->after);
    const bool shared = (header->before.mode | header->after.mode) & (S_IWGRP | S_IWOTH);
    const mode_t forbidden =
        trust != COPY_AUTHENTIC || !cleared_by_write || shared ? SETID_BITS & ~now.mode : 0;
    header->before.mode &= ~forbidden;
    header->after.mode &= ~forbidden;
    if (trust != COPY_AUTHENTIC &&
        (trust < COPY_TRUSTED || header->kind == UNDO_APPEND ||
         header->before.uid != header->after.uid || header->before.gid != header->after.gid ||
         header->before.uid != now.uid || header->before.gid != now.gid))
        header->before = header->after = now;
}
