#include "access/explain.h"

#include "base/text.h"

#include <bsd/string.h>
#include <errno.h>
#include <stdlib.h>

/* A look-up of a name reads whole files, and a scan asks for the same few again and again. */
static const char *owner_and_group(const struct accounts *accounts, uid_t uid, gid_t gid)
{
    static struct cached_label {
        const struct accounts *accounts;
        uid_t uid;
        gid_t gid;
        char *text;
    } cache[61];
    struct cached_label *slot = &cache[(uid * 31 + gid) % COUNT_OF(cache)];
    if (slot->text == NULL || slot->accounts != accounts || slot->uid != uid || slot->gid != gid) {
        AUTO_FREE char *owner = user_label_in(accounts, uid);
        AUTO_FREE char *group = group_label_in(accounts, gid);
        free(slot->text);
        *slot = (struct cached_label){accounts, uid, gid, text_format("%s:%s", owner, group)};
    }
    return slot->text;
}

char *explain_object(const struct object *object)
{
    char mode[sizeof "drwxrwxrwx "];
    strmode(object->node.mode, mode);
    return text_format("%.10s%s %s", mode, object->acl.count > 0 ? "+" : "",
                       owner_and_group(object->root != NULL ? object->root->accounts : NULL,
                                       object->node.uid, object->node.gid));
}

const char *explain_rights(unsigned rights)
{
    static const char *const letters[] = {"", "x", "w", "wx", "r", "rx", "rw", "rwx"};
    return letters[rights];
}

const char *explain_action(const struct blocker *blocker)
{
    const bool directory = S_ISDIR(blocker->object->node.mode);
    if (blocker->rule == RULE_WRONG_TYPE)
        return "use";
    if (blocker->rule == RULE_INTERPRETER)
        return "run";
    if (blocker->rule == RULE_PROTECTED_SYMLINK)
        return "follow";
    if (blocker->wanted == 0)
        return "change the mode of";
    if (blocker->rule == RULE_DEFAULT_ACL)
        return "use a new directory in";
    if (blocker->rule == RULE_MOUNTPOINT)
        return "remove";
    if (blocker->rule == RULE_STICKY || (directory && blocker->rule == RULE_APPEND_ONLY))
        return "remove a name from";
    if (blocker->lacks & X_OK)
        return directory ? "enter" : "execute";
    if (blocker->lacks & R_OK)
        return directory ? "list" : "read";
    return directory ? "write in" : "write";
}

/* What to say of each rule, after the mode and owner where those matter. */
static const struct {
    bool shows_mode;
    const char *text;
} causes[] = {
    [RULE_MODE_OWNER] = {true, ""},
    [RULE_MODE_GROUP] = {true, ""},
    [RULE_MODE_OTHER] = {true, ""},
    [RULE_ACL_USER] = {true, ", and the user's ACL entry does not allow it"},
    [RULE_ACL_GROUP] = {true, ", and no ACL entry of the user's groups allows it"},
    [RULE_ACL_MASK] = {true, ", and the ACL's mask does not allow it"},
    [RULE_STICKY] = {true, ", sticky, and the entry is someone else's"},
    [RULE_READONLY_MOUNT] = {false, "on a read-only mount"},
    [RULE_NOEXEC_MOUNT] = {false, "on a noexec mount"},
    [RULE_NODEV_MOUNT] = {false, "on a nodev mount"},
    [RULE_MOUNTPOINT] = {false, "a mount point"},
    [RULE_IMMUTABLE] = {false, "immutable (chattr +i)"},
    [RULE_APPEND_ONLY] = {false, "append-only (chattr +a)"},
    [RULE_PROTECTED_SYMLINK] = {true, " in a shared sticky directory (fs.protected_symlinks)"},
    [RULE_PROTECTED_REGULAR] = {true, " in a shared sticky directory (fs.protected_regular)"},
    [RULE_UNMAPPED_ID] = {true, ", ids that this user namespace does not map"},
    [RULE_INTERPRETER] = {false, "no program that can be started"},
    [RULE_NOT_OWNER] = {true, ", and only its owner may"},
    [RULE_DEFAULT_ACL] = {true,
                          ", and its default ACL keeps the owner of a new one from writing there"},
};

static char *explain_cause(const struct blocker *blocker)
{
    const struct object *object = blocker->object;
    const struct mount_entry *mount = object->mount_entry;
    if (blocker->rule == RULE_PROTECTED_REGULAR && S_ISFIFO(object->node.mode))
        return copy_string(" in a shared sticky directory (fs.protected_fifos)");
    if (blocker->rule == RULE_UNMAPPED_ID && !mount_maps(object, NO_UID, NO_GID))
        return copy_string(", ids that its idmapped mount does not map");
    if (blocker->errnum == EOVERFLOW)
        return copy_string(", on an idmapped mount that does not map the user's ids");
    if (explain_mount_point(blocker) != NULL)
        return text_format("%s, at %s", causes[blocker->rule].text, mount->point);
    return copy_string(causes[blocker->rule].text);
}

const char *explain_mount_point(const struct blocker *blocker)
{
    const struct mount_entry *mount = blocker->object->mount_entry;
    const bool by_option = blocker->rule == RULE_READONLY_MOUNT ||
                           blocker->rule == RULE_NOEXEC_MOUNT || blocker->rule == RULE_NODEV_MOUNT;
    return by_option && mount != NULL ? mount->point : NULL;
}

char *explain_blocker(const struct blocker *blocker)
{
    const struct object *object = blocker->object;
    if (blocker->rule == RULE_WRONG_TYPE)
        return text_format("cannot use %s: it is a %s", object->path,
                           node_type_text(object->node.mode));
    AUTO_FREE char *cause = explain_cause(blocker);
    AUTO_FREE char *mode = causes[blocker->rule].shows_mode ? explain_object(object) : NULL;
    return text_format("cannot %s %s: it is %s%s", explain_action(blocker), object->path,
                       mode != NULL ? mode : "", cause);
}

char *explain_doubt(const struct verdict *verdict)
{
    static const struct {
        const char *before, *after;
    } doubts[] = {
        [DOUBT_FILE_SYSTEM] = {"the file system of ", " may overrule its mode"},
        [DOUBT_ACL] = {"the ACL of ", " cannot be read"},
        [DOUBT_FLAGS] = {"the inode flags of ", " cannot be read"},
        [DOUBT_UNMAPPED] = {"this user namespace may not map the ids of ", ""},
        [DOUBT_PROTECTIONS] = {"the fs.protected_* settings for ", " cannot be read"},
        [DOUBT_SCRIPT] = {"", " cannot be read to see if it is a script"},
        [DOUBT_PROGRAM] = {"", " cannot be read to see which interpreter it needs"},
        [DOUBT_ID_MAP] = {"the idmapped mount of ", " may not map its ids, or the user's"},
        [DOUBT_HIDDEN] = {"the caller cannot look into ", ""},
        [DOUBT_CAPABILITIES] = {"the capabilities of ", " cannot be read"},
        [DOUBT_LINKS] = {"only directories protect ", ", and it has another hard link"},
    };
    return text_format("%s%s%s", doubts[verdict->doubt].before, verdict->doubted->path,
                       doubts[verdict->doubt].after);
}
