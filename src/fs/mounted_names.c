#include "fs/mounted_names.h"

#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "os/mount_calls.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <string.h>

static const ino_t initial_user_namespace = 0xEFFFFFFD;
static const ino_t initial_pid_namespace = 0xEFFFFFFC;

/* Returns whether at most `hidden` of its mounts were left out of the list. */
static bool add_namespace(struct mounted_names *list, struct mount_namespace namespace,
                          size_t hidden)
{
    struct mount_request request = {sizeof request, .mount_id = ROOT_MOUNT_ID,
                                    .namespace_id = namespace.id};
    const size_t room = (size_t)namespace.mount_count + 1;
    AUTO_FREE uint64_t *ids = resize(NULL, room, sizeof *ids);
    const long count = RETRY(syscall(CALL_LISTMOUNT, &request, ids, room, 0));
    if (count < 0 || (size_t)count == room || (size_t)count + hidden < namespace.mount_count)
        return false;

    AUTO_FREE struct statmount_reply *reply = resize(NULL, STATMOUNT_REPLY_SIZE, 1);
    request.wanted = WANT_ROOT;
    for (long i = 0; i < count; i++) {
        request.mount_id = ids[i];
        if (RETRY(syscall(CALL_STATMOUNT, &request, reply, STATMOUNT_REPLY_SIZE, 0)) < 0 ||
            !(reply->given & WANT_ROOT))
            return false;
        const char *slash = strrchr(reply->strings + reply->root_offset, '/');
        if (slash != NULL && slash[1] != '\0') {
            list->names = grow(list->names, list->count, sizeof *list->names);
            list->names[list->count++] = copy_string(slash + 1);
        }
    }
    return true;
}

static bool belongs_to_initial_user_namespace(int namespace)
{
    AUTO_CLOSE int owner = RETRY(ioctl(namespace, NS_GET_USERNS));
    struct stat facts;
    return owner >= 0 && RETRY(fstat(owner, &facts)) == 0 && facts.st_ino == initial_user_namespace;
}

/*
 * The kernel silently skips a namespace in which the caller lacks CAP_SYS_ADMIN. Once it has shown
 * one that belongs to the initial user namespace, the caller has that in all, which sets
 * `sees_all`.
 */
static bool add_others(struct mounted_names *list, int own, unsigned long direction, bool *sees_all)
{
    for (AUTO_CLOSE int last = -1;;) {
        struct mount_namespace namespace = {.size = sizeof namespace};
        const int next = RETRY(ioctl(last >= 0 ? last : own, direction, &namespace));
        if (next < 0)
            return errno == ENOENT;
        fd_release(&last);
        last = next;
        *sees_all = *sees_all || belongs_to_initial_user_namespace(next);
        if (!add_namespace(list, namespace, 0))
            return false;
    }
}

/* Newer kernels refuse anybody else, and a container has no use for the mounts of its host. */
static bool is_root_of_host(void)
{
    struct stat facts;
    return geteuid() == 0 && RETRY(stat("/proc/self/ns/pid", &facts)) == 0 &&
           facts.st_ino == initial_pid_namespace;
}

/*
 * Our own list has only the mounts below our root. That may leave out the initial file system,
 * which lies under it. A chroot leaves out more.
 */
struct mounted_names mounted_names_list(void)
{
    struct mounted_names list = {0};
    struct mount_namespace namespace = {.size = sizeof namespace};
    bool sees_all = false;
    AUTO_CLOSE int own =
        is_root_of_host() ? fd_open(AT_FDCWD, "/proc/self/ns/mnt", O_RDONLY, 0) : -1;
    list.is_complete = own >= 0 && add_others(&list, own, OPEN_NEXT_MOUNT_NAMESPACE, &sees_all) &&
                       add_others(&list, own, OPEN_PREVIOUS_MOUNT_NAMESPACE, &sees_all) &&
                       sees_all && RETRY(ioctl(own, GET_MOUNT_NAMESPACE, &namespace)) == 0 &&
                       add_namespace(&list, namespace, 1);
    return list;
}

bool mounted_names_may_include(const struct mounted_names *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->names[i], name) == 0)
            return true;
    return !list->is_complete;
}

void mounted_names_release(struct mounted_names *list)
{
    strings_free(list->names, list->count);
    *list = (struct mounted_names){0};
}
