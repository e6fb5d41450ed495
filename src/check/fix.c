#include "check/fix.h"

#include "access/explain.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

/* All that the needs ask of one inode. */
struct demand {
    const struct object *object;
    unsigned rights;
};

struct demands {
    struct demand *items;
    size_t count;
};

static void add_demand(struct demands *demands, const struct object *object, unsigned rights)
{
    size_t i = 0;
    while (i < demands->count && !node_same(&demands->items[i].object->node, &object->node))
        i++;
    if (i == demands->count) {
        demands->items = resize(demands->items, ++demands->count, sizeof *demands->items);
        demands->items[i] = (struct demand){object, 0};
    }
    demands->items[i].rights |= rights;
}

/* Returns false if no change of modes and ACLs is sure to meet the need. */
static bool gather(const struct check_result *result, struct demands *demands)
{
    const struct verdict *verdict = &result->verdict;
    for (size_t i = 0; i < verdict->blocker_count; i++) {
        const struct blocker *blocker = &verdict->blockers[i];
        if (!rule_is_permission(blocker->rule))
            return false;
        add_demand(demands, blocker->object, blocker->wanted);
    }
    if (verdict->doubt == DOUBT_SCRIPT)
        add_demand(demands, verdict->doubted, R_OK);
    else if (verdict->doubt != DOUBT_NONE && verdict->doubt != DOUBT_HIDDEN)
        return false;
    return result->stopped_by == 0 || result->stopped_by == EACCES;
}

/* Leaves out the words that are NULL. */
static void add_command(struct fix *fix, const char *const words[MAX_COMMAND_WORDS])
{
    fix->commands = resize(fix->commands, fix->count + 1, sizeof *fix->commands);
    struct command *command = &fix->commands[fix->count++];
    *command = (struct command){0};
    for (size_t i = 0, count = 0; i < MAX_COMMAND_WORDS; i++)
        if (words[i] != NULL)
            command->words[count++] = copy_string(words[i]);
}

/* Whether somebody other than root can change a directory that the walk passes on its way there. */
static bool is_swappable(const struct walk *walk, const struct object *object)
{
    for (size_t i = 0; i < walk->step_count; i++) {
        const struct node *node = &walk->steps[i].object.node;
        if (node_same(node, &object->node))
            break;
        const bool guarded = (node->mode & S_ISVTX) && object->node.uid == 0;
        if (S_ISDIR(node->mode) &&
            (node->uid != 0 || ((node->mode & (S_IWGRP | S_IWOTH)) && !guarded)))
            return true;
    }
    return false;
}

/* It does not if, say, the current directory has been mounted over. */
static bool path_names_object(const struct object *object)
{
    struct node node;
    if (object->path[0] != '/')
        return false;
    return node_at(AT_FDCWD, object->path, &node) == 0 ? node_same(&node, &object->node)
                                                       : errno == EACCES;
}

/* Adds "u:33" or the like to a list for setfacl. */
static void list_entry(char **list, const struct acl_entry *entry)
{
    text_append(list, "%s%s:", *list != NULL ? "," : "", entry->tag == ACL_USER ? "u" : "g");
    if (entry->tag != ACL_GROUP_OBJ)
        text_append(list, "%u", entry->id);
}

/* The mask shows as the group's bits, and the kernel reads those for other purposes too. */
static bool mask_has_side_effects(const struct subject *subject, mode_t mode, unsigned added)
{
    if (S_ISDIR(mode))
        return (added & W_OK) && (mode & S_ISVTX) && !(mode & S_IWOTH) &&
               (subject->protections->regular > 1 || subject->protections->fifos > 1);
    return (added & X_OK) && (mode & S_ISGID);
}

/*
 * Gives the user an ACL entry. It replaces whatever applied before, so it includes that. The mask
 * must grow to let it through, so entries that the old mask held back are cut to what they grant.
 */
static bool grant_by_acl(const struct subject *subject, struct demand demand, struct fix *fix)
{
    const struct user *user = &subject->request->user;
    const struct object *object = demand.object;
    const unsigned rights = demand.rights | rights_granted(user, object);
    const unsigned mask = (object->node.mode >> 3) & S_IRWXO;
    const unsigned added = rights & ~mask;
    if (object->acl.unreadable || object->acl.unsupported ||
        mask_has_side_effects(subject, object->node.mode, added))
        return false;

    /* Under a zero mask the ACL is off, and those whom it names have the rights of others. */
    const bool names_would_lose = mask == 0 && (object->node.mode & S_IRWXO);
    AUTO_FREE char *changed = text_format("u:%u:%s", user->uid, explain_rights(rights));
    AUTO_FREE char *removed = NULL;
    for (size_t i = 0; i < object->acl.count; i++) {
        const struct acl_entry *entry = &object->acl.entries[i];
        const bool named = entry->tag == ACL_USER || entry->tag == ACL_GROUP;
        if (named && entry->id == NO_UID)
            return false; /* an unmapped id cannot be written back */
        if (entry->tag == ACL_USER && entry->id == user->uid)
            continue;
        if (named && names_would_lose) {
            list_entry(&removed, entry);
        } else if ((named || entry->tag == ACL_GROUP_OBJ) && (entry->rights & added)) {
            const unsigned kept = entry->rights & mask;
            list_entry(&changed, entry);
            text_append(&changed, ":%s", kept != 0 ? explain_rights(kept) : "-");
        }
    }
    text_append(&changed, ",m::%s", explain_rights(mask | rights));

    /* -P follows no link that has taken the object's place. */
    add_command(fix,
                (const char *[MAX_COMMAND_WORDS]){
                    "setfacl", is_swappable(subject->walk, object) ? "-P" : NULL, "-n",
                    removed != NULL ? "-x" : NULL, removed, "-m", changed, "--", object->path});
    return true;
}

static bool grant(const struct subject *subject, struct demand demand, struct fix *fix)
{
    const struct object *object = demand.object;
    if (object->node.immutable || object->node.append_only || object->mount.read_only ||
        !path_names_object(object))
        return false;
    fix->swappable |= is_swappable(subject->walk, object);
    if (object->node.uid != subject->request->user.uid)
        return grant_by_acl(subject, demand, fix);

    const unsigned lacking = demand.rights & ~(object->node.mode >> 6);
    AUTO_FREE char *change = text_format("u+%s", explain_rights(lacking));
    add_command(fix, (const char *[MAX_COMMAND_WORDS]){"chmod", change, "--", object->path});
    return true;
}

struct fix fix_plan(const struct subject *subject, const struct check_result *results, size_t count)
{
    struct fix fix = {0};
    struct demands demands = {0};
    bool possible = true;
    for (size_t i = 0; possible && i < count; i++) {
        if (results[i].question->kind == ASK_NEED) {
            possible = gather(&results[i], &demands);
            fix.partial |= results[i].verdict.doubt == DOUBT_HIDDEN;
        }
    }
    for (size_t i = 0; possible && i < demands.count; i++)
        possible = grant(subject, demands.items[i], &fix);
    free(demands.items);
    if (!possible)
        fix_release(&fix);
    return fix;
}

void fix_release(struct fix *fix)
{
    for (size_t i = 0; i < fix->count; i++)
        for (char **word = fix->commands[i].words; *word != NULL; word++)
            free(*word);
    free(fix->commands);
    *fix = (struct fix){0};
}
