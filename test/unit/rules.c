/*
 * The access rules, against path_resolution(7), acl(5), capabilities(7), user_namespaces(7), the
 * fs.protected_* settings in proc(5), and the errors that each system call lists.
 */
#include "inode.h"

#include "access/rules.h"

#include <errno.h>

/* Each has uid 10 and groups 10 and 11. Unmapped ids read as 99, or 10 for `unmapped`. */
#define IDS .uid = 10, .gid = 10, .groups = (gid_t[]){11}, .group_count = 1
#define ALL_CAPABILITIES .capabilities = UINT64_MAX
static const struct user plain = {IDS};
static const struct user overrider = {IDS, .capabilities = CAPABILITY(DAC_OVERRIDE)};
static const struct user reader = {IDS, .capabilities = CAPABILITY(DAC_READ_SEARCH)};
static const struct user fowner = {IDS, .capabilities = CAPABILITY(FOWNER)};
static const struct user contained = {IDS, ALL_CAPABILITIES, .uids = {true, 99, false, false},
                                      .gids = {true, 99, false, false}};
static const struct user maps_99 = {IDS, ALL_CAPABILITIES, .uids = {true, 99, true, false}};
static const struct user unmapped = {IDS, .uids = {true, 10, false, false},
                                     .gids = {true, 10, false, false}};
static struct id_range only_20 = {20, 1};
static const struct user scoped = {IDS, ALL_CAPABILITIES,
                                   .scope = &(struct id_scope){{&only_20, 1}, {&only_20, 1}}};

enum action {
    READ,
    WRITE,
    READ_WRITE,
    READ_THEN_WRITE,
    APPEND,
    SEARCH,
    EXECUTE,
    CONNECT,
    CREATE,
    CREATE_AND_DELETE,
    DELETE,
    OPEN_CREATING,
    FOLLOW,
    FOLLOW_MIDWAY,
};

struct row {
    const char *name;
    enum action action;
    const char *inode;
    const char *in;        /* its directory, for the actions from DELETE on */
    const struct user *as; /* `plain` if left out */
    struct protections protections;
    /* Each as RULE[:LACKS], after "../" if it is about the directory, before "?" if doubtful. */
    const char *blockers;
    int errnum; /* of the first blocker; EACCES if left out */
    enum doubt doubt;
};

static const struct row classes[] = {
    {"owner", READ_WRITE, .inode = "file 600 10:20"},
    {"primary group", READ, .inode = "file 040 20:10"},
    {"supplementary group", WRITE, .inode = "file 020 20:11"},
    {"other", EXECUTE, .inode = "file 001 20:20"},
    {"owner gets no more from others", READ, "file 077 10:10", .blockers = "mode_owner:r"},
    {"group gets no more from others", READ, "file 707 20:11", .blockers = "mode_group:r"},
    {"only what is missing is named", READ_WRITE, "file 664 20:20", .blockers = "mode_other:w"},
    {"search needs x", SEARCH, "dir 776 20:20", .blockers = "mode_other:x"},
    {"create needs w and x", CREATE, "dir 774 20:20", .blockers = "mode_other:wx"},
    {"connect needs w", CONNECT, "socket 775 20:20", .blockers = "mode_other:w"},
    {"delete needs nothing of the file", DELETE, "file 000 20:20", .in = "dir 003 20:20"},
    {"delete needs w of the directory", DELETE, "file 777 10:10", .in = "dir 755 20:20",
     .blockers = "../mode_other:w"},
    {"repeated blockers are merged", READ_THEN_WRITE, "file 600 20:20",
     .blockers = "mode_other:rw"},
};

static const struct row acls[] = {
    {"named user", READ_WRITE, .inode = "file 660 20:20 u:10:rw g::-"},
    {"named group", READ, .inode = "file 640 20:20 g::- g:11:r"},
    {"a later group may grant", WRITE, .inode = "file 660 20:10 g::r g:11:w"},
    {"a later group takes nothing away", READ, .inode = "file 660 20:10 g::r g:11:w"},
    {"the mask does not limit others", WRITE, .inode = "file 646 20:20 u:30:r g::r"},
    {"an empty mask turns the ACL off", READ, .inode = "file 604 20:20 u:10:- g::-"},
    {"owner before named user", WRITE, "file 460 10:20 u:10:rw g::-", .blockers = "mode_owner:w"},
    {"named user before groups", READ, "file 644 20:10 u:10:- g::r", .blockers = "acl_user:r"},
    {"named group before others", READ, "file 644 20:20 g::r g:11:-", .blockers = "acl_group:r"},
    {"the mask is no grant", READ, "file 640 20:10 u:30:r g::-", .blockers = "acl_group:r"},
    {"a gid is no uid", READ, "file 640 20:20 u:11:r g::-", .blockers = "mode_other:r"},
    {"the mask limits a user", WRITE, "file 646 20:20 u:10:rw g::-", .blockers = "acl_mask:w"},
    {"the mask limits a group", WRITE, "file 646 20:10 u:30:r g::rw", .blockers = "acl_mask:w"},
    {"groups do not add up", READ_WRITE, "file 660 20:10 g::r g:11:w", .blockers = "acl_group:r"},
    {"unreadable, and may matter", READ, "file 644 20:20 acl?", .doubt = DOUBT_ACL},
    {"unreadable, for the owner", READ, .inode = "file 644 10:20 acl?"},
    {"unreadable, beyond the mask", WRITE, "file 644 20:20 acl?", .blockers = "mode_other:w"},
};

static const struct row capabilities[] = {
    {"override reads and writes", READ_WRITE, "file 000 20:20", .as = &overrider},
    {"override searches", SEARCH, "dir 000 20:20", .as = &overrider},
    {"override executes with any x", EXECUTE, "file 010 20:20", .as = &overrider},
    {"override needs one x", EXECUTE, "file 666 20:20", .as = &overrider,
     .blockers = "mode_other:x"},
    {"read-search reads", READ, "file 000 20:20", .as = &reader},
    {"read-search searches", SEARCH, "dir 000 20:20", .as = &reader},
    {"read-search does not execute", EXECUTE, "file 700 20:20", .as = &reader,
     .blockers = "mode_other:x"},
    {"read-search does not add to w", READ_WRITE, "file 002 20:20", .as = &reader,
     .blockers = "mode_other:r"},
    {"mapped owner and group", READ, "file 000 20:20", .as = &contained},
    {"unmapped owner", READ, "file 000 99:20", .as = &contained, .blockers = "unmapped_id"},
    {"unmapped group", READ, "file 000 20:99", .as = &contained, .blockers = "unmapped_id"},
    {"unmapped, but open to others", READ, "file 004 99:99", .as = &contained},
    {"perhaps unmapped", READ, "file 000 99:20", .as = &maps_99, .blockers = "unmapped_id?",
     .doubt = DOUBT_UNMAPPED},
    {"perhaps not the owner", READ, "file 600 10:20", .as = &unmapped, .doubt = DOUBT_UNMAPPED},
    {"within a process's namespace", READ, "file 000 20:20", .as = &scoped},
    {"outside it", READ, "file 000 20:30", .as = &scoped, .blockers = "unmapped_id"},
    {"perhaps not in the group", READ, "file 040 20:10", .as = &unmapped, .doubt = DOUBT_UNMAPPED},
    {"perhaps named", READ, "file 644 20:20 u:-1:- g::r", .as = &unmapped, .doubt = DOUBT_UNMAPPED},
};

static const struct row sticky[] = {
    {"own file", DELETE, "file 000 10:20", .in = "dir 1777 20:20"},
    {"own directory", DELETE, "file 000 20:20", .in = "dir 1777 10:20"},
    {"another's file", DELETE, "file 777 20:10", .in = "dir 1777 20:10", .blockers = "../sticky",
     .errnum = EPERM},
    {"CAP_FOWNER passes", DELETE, "file 000 20:20", .in = "dir 1777 20:20", .as = &fowner},
    {"CAP_DAC_OVERRIDE does not", DELETE, "file 000 20:20", .in = "dir 1777 20:20",
     .as = &overrider, .blockers = "../sticky", .errnum = EPERM},
    {"CAP_FOWNER needs a mapped owner", DELETE, "file 000 99:20", .in = "dir 1777 20:20",
     .as = &contained, .blockers = "../sticky", .errnum = EPERM},
    {"that owner may be mapped", DELETE, "file 000 99:20", .in = "dir 1777 20:20", .as = &maps_99,
     .blockers = "../sticky?", .errnum = EPERM, .doubt = DOUBT_UNMAPPED},
    {"a server may allow it", DELETE, "file 000 20:20", .in = "dir 1777 20:20 nfs",
     .blockers = "../sticky?", .errnum = EPERM, .doubt = DOUBT_FILE_SYSTEM},
};

static const struct row protections[] = {
    {"another's link", FOLLOW, "link 777 30:30", .in = "dir 1777 20:20", .as = &overrider,
     .protections.symlinks = 1, .blockers = "protected_symlink"},
    {"setting off", FOLLOW, "link 777 30:30", .in = "dir 1777 20:20"},
    {"setting unknown", FOLLOW, "link 777 30:30", .in = "dir 1777 20:20",
     .protections.unknown = true, .doubt = DOUBT_PROTECTIONS},
    {"own link", FOLLOW, "link 777 10:30", .in = "dir 1777 20:20", .protections.symlinks = 1},
    {"same owner", FOLLOW, "link 777 20:30", .in = "dir 1777 20:20", .protections.symlinks = 1},
    {"not sticky", FOLLOW, "link 777 30:30", .in = "dir 777 20:20", .protections.symlinks = 1},
    {"not shared", FOLLOW, "link 777 30:30", .in = "dir 1775 20:20", .protections.symlinks = 1},
    {"not the last name", FOLLOW_MIDWAY, "link 777 30:30", .in = "dir 1777 20:20",
     .protections.symlinks = 1},
    {"search comes first", FOLLOW, "link 777 30:30", .in = "dir 1776 20:20",
     .protections.symlinks = 1, .blockers = "../mode_other:x protected_symlink"},
    {"another's file", OPEN_CREATING, "file 666 30:30", .in = "dir 1777 20:20",
     .protections.regular = 1, .blockers = "protected_regular"},
    {"level 1 spares a group's directory", OPEN_CREATING, "file 666 30:30", .in = "dir 1770 20:10",
     .protections.regular = 1},
    {"level 2 does not", OPEN_CREATING, "file 666 30:30", .in = "dir 1770 20:10",
     .protections.regular = 2, .blockers = "protected_regular"},
    {"FIFOs have their own setting", OPEN_CREATING, "fifo 666 30:30", .in = "dir 1777 20:20",
     .protections.regular = 2},
    {"devices have none", OPEN_CREATING, "device 666 30:30", .in = "dir 1777 20:20",
     .blockers = "protected_regular"},
};

static const struct row flags[] = {
    {"+i, read", READ, .inode = "file 666 10:10 +i"},
    {"+i comes before the mode", WRITE, "file 444 10:10 +i", .blockers = "immutable mode_owner:w",
     .errnum = EPERM},
    {"+i, create", CREATE, "dir 777 10:10 +i", .blockers = "immutable", .errnum = EPERM},
    {"+i, delete", DELETE, "file 666 10:10 +i", .in = "dir 777 10:10", .blockers = "immutable",
     .errnum = EPERM},
    {"+a, append", APPEND, .inode = "file 666 10:10 +a"},
    {"+a, write", WRITE, "file 666 10:10 +a", .blockers = "append_only", .errnum = EPERM},
    {"+a, create", CREATE, .inode = "dir 777 10:10 +a"},
    {"+a, create and delete", CREATE_AND_DELETE, "dir 777 10:10 +a", .blockers = "append_only",
     .errnum = EPERM},
    {"+a, delete", DELETE, "file 666 10:10 +a", .in = "dir 777 10:10 +a",
     .blockers = "../append_only append_only", .errnum = EPERM},
    {"unknown", WRITE, "file 666 10:10 flags?", .doubt = DOUBT_FLAGS},
};

static const struct row mounts[] = {
    {"ro, read", READ, .inode = "file 666 10:10 ro"},
    {"ro spares a device", WRITE, .inode = "device 666 10:10 ro"},
    {"ro spares a socket", CONNECT, .inode = "socket 666 10:10 ro"},
    {"ro comes before the mode", WRITE, "file 444 10:10 ro",
     .blockers = "readonly_mount mode_owner:w", .errnum = EROFS},
    {"a ro bind mount comes after it", WRITE, "file 444 10:10 ro bind",
     .blockers = "mode_owner:w readonly_mount"},
    {"ro, create", CREATE, "dir 777 10:10 ro", .blockers = "readonly_mount", .errnum = EROFS},
    {"noexec", EXECUTE, "file 777 10:10 noexec", .blockers = "noexec_mount"},
    {"nodev", READ, "device 666 10:10 nodev", .blockers = "nodev_mount"},
    {"nodev spares a FIFO", READ, .inode = "fifo 666 10:10 nodev"},
    {"mount point", DELETE, "file 666 10:10 mountpoint", .in = "dir 777 10:10",
     .blockers = "mountpoint", .errnum = EBUSY},
    {"a server may refuse", READ, "file 666 10:10 nfs", .doubt = DOUBT_FILE_SYSTEM},
    {"idmapped, mapped", CREATE, .inode = "dir 700 10:10 idmap"},
    {"idmapped, unmapped", WRITE, "file 666 10:99 idmap", .blockers = "unmapped_id"},
    {"idmapped, delete of unmapped", DELETE, "file 666 99:10 idmap", .in = "dir 777 10:10 idmap",
     .blockers = "unmapped_id", .errnum = EOVERFLOW},
    {"idmapped, map unknown", CREATE, "dir 777 10:10 idmap?", .doubt = DOUBT_ID_MAP},
    {"idmapped, beyond capabilities", READ, "file 000 99:10 idmap", .as = &overrider,
     .blockers = "unmapped_id"},
};

static const struct row types[] = {
    {"execute a directory", EXECUTE, "dir 777 10:10", .blockers = "wrong_type"},
    {"open a socket", READ, "socket 666 10:10", .blockers = "wrong_type", .errnum = ENXIO},
    {"connect to a file", CONNECT, "file 666 10:10", .blockers = "wrong_type",
     .errnum = ECONNREFUSED},
};

/* The first step is the directory, and the second the inode. */
static void judge(const struct row *row, const struct walk *walk, struct verdict *verdict)
{
    const struct user *user = row->as != NULL ? row->as : &plain;
    const struct object *directory = &walk->steps[0].object;
    const struct object *inode = &walk->steps[1].object;
    switch (row->action) {
    case READ:
        return may_open(user, inode, R_OK, false, verdict);
    case READ_WRITE:
        return may_open(user, inode, R_OK | W_OK, false, verdict);
    case READ_THEN_WRITE:
        may_open(user, inode, R_OK, false, verdict);
        may_open(user, inode, W_OK, false, verdict);
        return verdict_merge_repeats(verdict);
    case WRITE:
    case APPEND:
        return may_write(user, inode, row->action == APPEND, verdict);
    case SEARCH:
        return may_access(user, inode, X_OK, verdict);
    case EXECUTE:
        return may_execute(user, inode, verdict);
    case CONNECT:
        return may_connect(user, inode, verdict);
    case CREATE:
        return may_create(user, inode, verdict);
    case CREATE_AND_DELETE:
        return may_create_and_delete(user, inode, verdict);
    case DELETE:
        return may_delete(user, directory, inode, verdict);
    case OPEN_CREATING:
        return may_open_creating(user, directory, inode, &row->protections, verdict);
    case FOLLOW:
    case FOLLOW_MIDWAY:
        return may_reach(user, walk, 0, &row->protections, verdict);
    }
}

static void check(const void *data)
{
    const struct row *row = data;
    AUTO(object_release) struct object inode = parse_inode(row->inode);
    AUTO(object_release) struct object in = row->in ? parse_inode(row->in) : (struct object){0};
    struct step steps[] = {{STEP_SEARCH, in, false}, {STEP_FOLLOW, inode, row->action == FOLLOW}};
    AUTO(verdict_release) struct verdict verdict = {0};
    judge(row, &(struct walk){.steps = steps, .step_count = COUNT_OF(steps)}, &verdict);

    AUTO_FREE char *blockers = copy_string("");
    for (size_t i = 0; i < verdict.blocker_count; i++) {
        const struct blocker *blocker = &verdict.blockers[i];
        text_append(&blockers, "%s%s%s", i > 0 ? " " : "",
                    blocker->object == &steps[0].object ? "../" : "", rule_name(blocker->rule));
        if (rule_is_permission(blocker->rule))
            text_append(&blockers, ":%s", rights_text(blocker->lacks));
        text_append(&blockers, "%s", blocker->doubtful ? "?" : "");
    }
    assert_string_equal(blockers, row->blockers != NULL ? row->blockers : "");
    if (verdict.blocker_count > 0)
        assert_int_equal(verdict.blockers[0].errnum, row->errnum != 0 ? row->errnum : EACCES);
    assert_int_equal(verdict.doubt, row->doubt);
    assert_int_equal(verdict_allows(&verdict), row->blockers == NULL && row->doubt == DOUBT_NONE);
}

int main(void)
{
    const struct table tables[] = {
        TABLE(classes, check), TABLE(acls, check),        TABLE(capabilities, check),
        TABLE(sticky, check),  TABLE(protections, check), TABLE(flags, check),
        TABLE(mounts, check),  TABLE(types, check),
    };
    return run_tables("rules", tables, COUNT_OF(tables));
}
