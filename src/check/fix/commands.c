#include "check/fix/commands.h"

#include "access/explain.h"
#include "base/text.h"
#include "check/fix/solve.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

/* Whether somebody other than root can change a directory that the walk passes on its way there. */
static bool is_swappable(const struct walk *walk, const struct object *object)
{
    for (size_t i = 0; i < walk->step_count; i++) {
        const struct node *node = &walk->steps[i].object.node;
        if (node_same(node, &object->node))
            break;
        const struct object *entry =
            i + 1 < walk->step_count ? &walk->steps[i + 1].object : &walk->target;
        const bool guarded = (node->mode & S_ISVTX) && entry->node.uid == 0;
        if (S_ISDIR(node->mode) &&
            (node->uid != 0 || ((node->mode & (S_IWGRP | S_IWOTH)) && !guarded)))
            return true;
    }
    return false;
}

/* The path may name something else if, say, the current directory has been mounted over. */
static bool path_names_object(const char *path, const struct object *object, bool if_refused)
{
    struct node node;
    return node_at(AT_FDCWD, path, &node) == 0 ? node_same(&node, &object->node)
                                               : if_refused && errno == EACCES;
}

static bool can_be_changed(const struct object *object)
{
    const struct root *root = object->root;
    struct mount mount = object->mount;
    /*
     * Checks ignore the flags of the mount that holds an image, but a command is subject to them.
     */
    if (root_is_image(root) && !node_crosses_mount(&root->node, &object->node) &&
        mount_of(root->fd, &mount) < 0)
        return false;
    return !object->node.immutable && !object->node.append_only && !mount.read_only &&
           mount_maps(object, NO_UID, NO_GID);
}

static char *real_path_of(const struct object *object)
{
    if (object->path[0] != '/')
        return NULL;
    /* A path through /proc/PID/root dies with the process, so the plain path is preferred. */
    if (object->root != NULL && !root_is_image(object->root) &&
        path_names_object(object->path, object, false))
        return copy_string(object->path);
    AUTO_FREE char *path = root_real_path(object->root, object->path);
    if (object->root != NULL && object->path[1] == '\0')
        text_append(&path, "/."); /* the root's own path may end in a link of /proc */
    return path_names_object(path, object, true) ? TAKE(path) : NULL;
}

/* A command starts at the caller's "/", above where an image or a relative path starts. */
static bool is_swappable_from_above(const struct subject *subject, const char *path,
                                    const struct object *object)
{
    if (object->root != NULL ? !root_is_image(object->root) : subject->path[0] == '/')
        return false;
    AUTO(walk_release)
    struct walk walk = walk_path(path, (struct walk_options){.keep_last_link = true});
    return is_swappable(&walk, object);
}

struct operand operand_for(const struct subject *subject, const struct check_result *result,
                           const struct object *object)
{
    struct operand operand = {can_be_changed(object) ? real_path_of(object) : NULL,
                              is_swappable(result->walk, object)};
    if (subject->cwd_walk != NULL)
        operand.swappable |= is_swappable(subject->cwd_walk, object);
    for (size_t i = 0; result->interpreters != NULL && i < MAX_INTERPRETERS; i++)
        operand.swappable |= is_swappable(&result->interpreters[i], object);
    if (!operand.swappable && operand.path != NULL)
        operand.swappable = is_swappable_from_above(subject, operand.path, object);
    return operand;
}

/* Leaves out the words that are NULL. */
static void add_command(struct fix *fix, const char *const words[MAX_COMMAND_WORDS])
{
    fix->commands = resize(fix->commands, fix->count + 1, sizeof *fix->commands);
    struct fix_command *command = &fix->commands[fix->count++];
    *command = (struct fix_command){0};
    for (size_t i = 0, count = 0; i < MAX_COMMAND_WORDS; i++)
        if (words[i] != NULL)
            command->words[count++] = copy_string(words[i]);
}

static void add_clauses(char **clauses, char operation, mode_t bits)
{
    static const struct {
        char letter;
        unsigned shift;
        mode_t special;
    } classes[] = {{'u', 6, S_ISUID}, {'g', 3, S_ISGID}, {'o', 0, 0}};
    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        const unsigned rights = (bits >> classes[i].shift) & S_IRWXO;
        if (rights != 0 || (bits & classes[i].special))
            text_append(clauses, "%s%c%c%s%s", *clauses != NULL ? "," : "", classes[i].letter,
                        operation, explain_rights(rights), bits & classes[i].special ? "s" : "");
    }
    if (bits & S_ISVTX)
        text_append(clauses, "%sa%ct", *clauses != NULL ? "," : "", operation);
}

/* Whether chown and setfacl would both take it for one name, and neither for a number. */
static bool is_plain_name(const char *name)
{
    for (const char *next = name; *next != '\0'; next++)
        if (!isalpha((unsigned char)*next) && *next != '_' &&
            (next == name || strchr("0123456789.-", *next) == NULL))
            return false;
    return name[0] != '\0';
}

/* The name of a user or group if the command would get the same id from it, else the number. */
static char *id_word(const struct object *object, bool is_group, uint32_t id)
{
    if (object->root != NULL)
        return text_format("%u", id);
    AUTO_FREE char *name = is_group ? group_label(id) : user_label(id);
    gid_t gid = 0;
    const struct account account =
        !is_group && is_plain_name(name) ? account_named(NULL, name) : (struct account){0};
    const bool leads_back = is_group
                                ? is_plain_name(name) && group_named(NULL, name, &gid) && gid == id
                                : account.name != NULL && account.uid == id;
    return leads_back ? TAKE(name) : text_format("%u", id);
}

/* Each of the three steps brings `state` to where its command would. */
static void add_chmod(struct fix *fix, struct operand operand, struct object *state, mode_t mode)
{
    AUTO_FREE char *clauses = NULL;
    add_clauses(&clauses, '-', state->node.mode & ~mode & ALLPERMS);
    add_clauses(&clauses, '+', mode & ~state->node.mode & ALLPERMS);
    if (clauses != NULL)
        add_command(fix, (const char *[MAX_COMMAND_WORDS]){"chmod", clauses, "--", operand.path});
    object_set_mode(state, mode);
}

static void add_chown(struct fix *fix, struct operand operand, struct object *state,
                      const struct node *to)
{
    AUTO_FREE char *owner = to->uid != state->node.uid ? id_word(state, false, to->uid) : NULL;
    AUTO_FREE char *group = to->gid != state->node.gid ? id_word(state, true, to->gid) : NULL;
    if (group != NULL)
        text_append(&owner, ":%s", group);
    /* -h, like the -P of setfacl, follows no link that has taken the object's place. */
    add_command(fix, (const char *[MAX_COMMAND_WORDS]){
                         "chown", operand.swappable || S_ISLNK(to->mode) ? "-h" : NULL, owner, "--",
                         operand.path});
    if (!S_ISDIR(to->mode))
        state->node.mode &= (mode_t) ~(S_ISUID | S_ISGID);
}

/* Its rights; or -1 if there is no such entry. */
static int rights_in(const struct object *object, const struct acl_entry *wanted)
{
    if (object->acl.count == 0 && wanted->tag == ACL_GROUP_OBJ)
        return (int)(object->node.mode >> 3) & S_IRWXO;
    for (size_t i = 0; i < object->acl.count; i++)
        if (object->acl.entries[i].tag == wanted->tag && object->acl.entries[i].id == wanted->id)
            return object->acl.entries[i].rights;
    return -1;
}

/* Adds "u:www-data" or the like to a list for setfacl. */
static void list_entry(char **list, const struct object *object, const struct acl_entry *entry)
{
    text_append(list, "%s%s:", *list != NULL ? "," : "", entry->tag == ACL_USER ? "u" : "g");
    AUTO_FREE char *who =
        entry->tag != ACL_GROUP_OBJ ? id_word(object, entry->tag == ACL_GROUP, entry->id) : NULL;
    if (who != NULL)
        text_append(list, "%s", who);
}

static const char *rights_text(unsigned rights)
{
    return rights != 0 ? explain_rights(rights) : "-";
}

static void add_setfacl(struct fix *fix, struct operand operand, struct object *state,
                        const struct object *to)
{
    AUTO_FREE char *removed = NULL;
    AUTO_FREE char *changed = NULL;
    for (size_t i = 0; i < state->acl.count; i++)
        if (is_under_mask(&state->acl.entries[i]) && rights_in(to, &state->acl.entries[i]) < 0)
            list_entry(&removed, to, &state->acl.entries[i]);
    for (size_t i = 0; i < to->acl.count; i++) {
        const struct acl_entry *entry = &to->acl.entries[i];
        if (is_under_mask(entry) && rights_in(state, entry) != entry->rights) {
            list_entry(&changed, to, entry);
            text_append(&changed, ":%s", rights_text(entry->rights));
        }
    }
    if (removed == NULL && changed == NULL)
        return;
    text_append(&changed, "%sm::%s", changed != NULL ? "," : "",
                rights_text((to->node.mode >> 3) & S_IRWXO));
    add_command(fix, (const char *[MAX_COMMAND_WORDS]){"setfacl", operand.swappable ? "-P" : NULL,
                                                       "-n", removed != NULL ? "-x" : NULL, removed,
                                                       "-m", changed, "--", operand.path});
    state->node.mode = (state->node.mode & (mode_t)~S_IRWXG) | (to->node.mode & S_IRWXG);
}

void fix_add_change(struct fix *fix, struct operand operand, const struct object *from,
                    const struct object *to)
{
    const size_t count = fix->count;
    AUTO(object_release) struct object state = object_copy(from);
    /* First, since it fails after a chown. It takes no --, but the path is absolute. */
    if (to->loses_capabilities && !from->loses_capabilities)
        add_command(fix, (const char *[MAX_COMMAND_WORDS]){"setcap", "-r", operand.path});
    if (from->node.uid != to->node.uid || from->node.gid != to->node.gid) {
        /*
         * Close the file during the chown: the new owner with the old ACL may let in somebody whom
         * both states keep out.
         */
        const mode_t closed = acl_equal(&from->acl, &to->acl) ? 0 : S_IRWXG | S_IRWXO;
        add_chmod(fix, operand, &state, from->node.mode & to->node.mode & ~closed);
        add_chown(fix, operand, &state, &to->node);
    }
    add_setfacl(fix, operand, &state, to);
    add_chmod(fix, operand, &state, to->node.mode);
    fix->swappable |= operand.swappable && fix->count > count;
}

void fix_release(struct fix *fix)
{
    for (size_t i = 0; i < fix->count; i++)
        for (char **word = fix->commands[i].words; *word != NULL; word++)
            free(*word);
    free(fix->commands);
    *fix = (struct fix){0};
}
