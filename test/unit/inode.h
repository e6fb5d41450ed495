/*
 * The notation in which tables describe an inode: "TYPE MODE UID:GID", then ACL entries and flags.
 *
 *     file 640 20:20 u:10:rw g::r +i
 *
 * The entries are as for setfacl(1), in the kernel's order. Those for the owner, the mask and
 * others are left out, because the mode gives them. An id of -1 is an unmapped one.
 * parse_flag() lists the flags; one that ends in "?" says that the fact could not be read.
 */
#pragma once

#include "table.h"

#include "access/user.h"
#include "fs/walk.h"

#include <linux/capability.h>
#include <string.h>
#include <unistd.h>

#define CAPABILITY(name) (UINT64_C(1) << CAP_##name)

static inline const char *rights_text(unsigned rights)
{
    static const char *const texts[] = {"-", "x", "w", "wx", "r", "rx", "rw", "rwx"};
    return texts[rights];
}

static inline void add_entry(struct acl *acl, uint16_t tag, uint32_t id, uint16_t rights)
{
    acl->entries = grow(acl->entries, acl->count, sizeof *acl->entries);
    acl->entries[acl->count++] = (struct acl_entry){tag, rights, id};
}

static inline void parse_entry(struct acl *acl, const char *word)
{
    char *end = NULL;
    const uint32_t id = (uint32_t)strtoll(word + 2, &end, 10);
    uint16_t rights = 0;
    while (rights <= S_IRWXO && strcmp(end + 1, rights_text(rights)) != 0)
        rights++;
    assert_true(rights <= S_IRWXO);
    if (acl->count == 0)
        add_entry(acl, ACL_USER_OBJ, NO_UID, 0);
    if (end == word + 2)
        add_entry(acl, ACL_GROUP_OBJ, NO_UID, rights);
    else
        add_entry(acl, word[0] == 'u' ? ACL_USER : ACL_GROUP, id, rights);
}

static inline bool parse_flag(struct object *object, const char *word)
{
    const struct {
        const char *word;
        bool *flag;
    } flags[] = {
        {"+i", &object->node.immutable},
        {"+a", &object->node.append_only},
        {"flags?", &object->node.flags_unknown},
        {"acl?", &object->acl.unreadable},
        {"noacl", &object->acl.unsupported},
        {"ro", &object->mount.read_only},
        {"noexec", &object->mount.no_exec},
        {"nodev", &object->mount.no_dev},
        {"bind", &object->mount.writable_elsewhere},
    };
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (strcmp(word, flags[i].word) == 0)
            return *flags[i].flag = true;

    /* Both mounts map the ids below 20, but the kernel tells so only of the first. */
    static struct id_range mapped = {0, 20};
    static const struct mount_entry idmapped[] = {
        {.idmapped = true, .uids = {true, {&mapped, 1}, 99}, .gids = {true, {&mapped, 1}, 99}},
        {.idmapped = true, .uids.overflow = 99, .gids.overflow = 99},
    };
    if (strcmp(word, "idmap") == 0)
        object->mount_entry = &idmapped[0];
    else if (strcmp(word, "idmap?") == 0)
        object->mount_entry = &idmapped[1];
    else if (strcmp(word, "nfs") == 0)
        object->mount.kind = MOUNT_REMOTE;
    else if (strcmp(word, "mountpoint") == 0)
        object->node.mount_id++;
    else
        return false;
    return true;
}

/* The object's path is the name of its type. */
static inline struct object parse_inode(const char *text)
{
    static const struct {
        const char *word;
        mode_t bits;
    } types[] = {{"file", S_IFREG}, {"dir", S_IFDIR},     {"link", S_IFLNK},
                 {"fifo", S_IFIFO}, {"socket", S_IFSOCK}, {"device", S_IFCHR}};
    AUTO_FREE char *words = copy_string(text);
    char *rest = words;
    struct object object = {.path = copy_string(strsep(&rest, " ")), .node.mount_id = 1};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (strcmp(object.path, types[i].word) == 0)
            object.node.mode = types[i].bits;
    assert_true(object.node.mode != 0);
    object.node.mode |= (mode_t)strtoul(rest, &rest, 8);
    object.node.uid = (uid_t)strtoul(rest, &rest, 10);
    object.node.gid = (gid_t)strtoul(rest + 1, &rest, 10);

    for (const char *word = strtok(rest, " "); word != NULL; word = strtok(NULL, " ")) {
        if (word[1] == ':')
            parse_entry(&object.acl, word);
        else
            assert_true(parse_flag(&object, word));
    }
    if (object.acl.count > 0) {
        object.acl.entries[0].rights = (object.node.mode >> 6) & S_IRWXO;
        add_entry(&object.acl, ACL_MASK, NO_UID, (object.node.mode >> 3) & S_IRWXO);
        add_entry(&object.acl, ACL_OTHER, NO_UID, object.node.mode & S_IRWXO);
    }
    return object;
}

/* Leaves out the flags. Fails the test if the entries that it leaves out disagree with the mode. */
static inline char *format_inode(const struct object *object)
{
    const struct node *node = &object->node;
    char *text =
        text_format("%s %03o %u:%u", object->path, node->mode & ALLPERMS, node->uid, node->gid);
    if (object->acl.count > 0)
        assert_int_equal(acl_mode(&object->acl), node->mode & ACCESSPERMS);
    for (size_t i = 0; i < object->acl.count; i++) {
        const struct acl_entry *entry = &object->acl.entries[i];
        if (entry->tag == ACL_GROUP_OBJ)
            text_append(&text, " g::%s", rights_text(entry->rights));
        else if (entry->tag == ACL_USER || entry->tag == ACL_GROUP)
            text_append(&text, " %c:%d:%s", entry->tag == ACL_USER ? 'u' : 'g', (int)entry->id,
                        rights_text(entry->rights));
    }
    return text;
}
