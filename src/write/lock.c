#include "write/lock.h"

#include "base/fd.h"
#include "base/signals.h"
#include "write/examine.h"
#include "write/lock_wait.h"
#include "write/warnings.h"

#include <fcntl.h>
#include <string.h>

enum outcome {
    TAKEN, /* or it cannot be had at all, as `lock.failure` says */
    BUSY,
    FAILED,
};

/* One try at a target's lock. */
struct attempt {
    struct target *target;
    bool may_wait;
    bool waited;
};

static const double seconds_to_take_again = 2;

/* For a lock that a try has refused with errno. */
static enum outcome wait_or_go_on(struct attempt *attempt, struct wanted_lock lock)
{
    struct target *target = attempt->target;
    if (errno == EWOULDBLOCK) {
        if (!attempt->may_wait)
            return BUSY;
        attempt->waited = true;
        if (wait_for_lock(target, lock) == 0)
            return TAKEN;
    }
    if (errno == ESTALE)
        (void)target_moved(target, "the server has replaced it");
    else if (errno == EWOULDBLOCK || signals_pending() != 0)
        (void)fail_waiting(target, lock);
    else
        target->lock.failure = errno;
    return target->moved == NULL && target->error.code == ERROR_NONE ? TAKEN : FAILED;
}

static enum outcome take(struct attempt *attempt, struct wanted_lock lock)
{
    return lock_try(lock.fd, lock.kind) == 0 ? TAKEN : wait_or_go_on(attempt, lock);
}

static enum outcome take_side_lock(struct attempt *attempt, struct side_lock *lock, bool is_queue)
{
    const struct wanted_lock wanted = {lock->fd, side_lock_kind(lock), .held_by_runs = is_queue};
    if (lock_try(wanted.fd, wanted.kind) < 0) {
        const int errnum = errno;
        if (errnum == EWOULDBLOCK && attempt->may_wait)
            side_lock_join(lock);
        errno = errnum;
        const enum outcome outcome = wait_or_go_on(attempt, wanted);
        if (outcome == TAKEN && attempt->target->lock.failure != 0)
            side_lock_release(lock);
        if (outcome != TAKEN || lock->fd < 0)
            return outcome;
    }
    if (side_lock_confirm(lock))
        return TAKEN;
    attempt->waited = true; /* another run has got on, so this is no reason to give up */
    (void)target_moved(attempt->target, "another run has just had the name");
    return FAILED;
}

/* A queue that cannot be opened is done without. */
static enum outcome join_queue(struct attempt *attempt)
{
    struct target *target = attempt->target;
    const struct location *at = &target->at;
    struct side_lock *queue = &target->lock.queue;
    const struct node *file = target_node(target);
    const mode_t writers = file->mode & (file->gid == at->directory->node.gid ? ~0U : S_IWOTH);
    if (queue->held || target->context->read_only || at->walk.nameless ||
        side_lock_open(queue, at->directory, temp_name(at->walk.name, ROLE_QUEUE),
                       target->kind == TARGET_FILE ? writers : 0) < 0)
        return TAKEN;

    /* In a shared directory, a stranger must not be able to hold up those who write the file. */
    struct node node;
    if (!at->can.remote && (at->directory->node.mode & S_ISVTX) &&
        (node_of(queue->fd, &node) < 0 || node.uid != target->context->caller->uid)) {
        side_lock_release(queue);
        return TAKEN;
    }
    return take_side_lock(attempt, queue, true);
}

static enum outcome lock_name(struct attempt *attempt)
{
    struct target *target = attempt->target;
    const struct location *at = &target->at;
    struct lock *lock = &target->lock;
    if (side_lock_open(&lock->name, at->directory, temp_name(at->walk.name, ROLE_LOCK), 0) == 0)
        return take_side_lock(attempt, &lock->name, false);

    /* A plain creation is safe without: it never replaces a file that got there first. */
    if (lock->other >= 0 || target->request->change != CHANGE_CONTENT ||
        (target->kind != TARGET_FILE && !request_builds_on_old(target->request) &&
         target->request->existence != EXISTENCE_IF_MISSING) ||
        target->context->several)
        return TAKEN;
    lock->other = fd_open(at->directory->fd, ".", O_RDONLY | O_DIRECTORY, 0);
    if (lock->other >= 0)
        return take(attempt, (struct wanted_lock){.fd = lock->other, .kind = LOCK_WHOLE});
    lock->failure = errno;
    return TAKEN;
}

/* NFS and CIFS grant an exclusive lock only on a descriptor that is open for writing. */
static int try_file(struct location *at, enum lock_kind kind)
{
    errno = EACCES;
    if (at->fd < 0)
        return -1;
    if (lock_try(at->fd, kind) == 0)
        return 0;
    const int fd = errno == EBADF ? walk_open(&at->walk, O_RDWR | O_NONBLOCK) : -1;
    if (fd < 0)
        return -1;
    fd_release(&at->fd);
    at->fd = fd;
    return lock_try(fd, kind);
}

static enum outcome lock_file(struct attempt *attempt)
{
    struct target *target = attempt->target;
    const enum lock_kind kind = lock_kind_for(&target->at.can);
    if (try_file(&target->at, kind) == 0)
        return TAKEN;
    const struct wanted_lock wanted = {.fd = target->at.fd, .kind = kind};
    if (errno != EWOULDBLOCK) {
        const bool queue_serves = target->lock.queue.held && errno != ESTALE;
        return queue_serves ? TAKEN : wait_or_go_on(attempt, wanted);
    }
    const bool queues = attempt->may_wait && lock_deadline_lasts(&target->context->lock_deadline);
    const enum outcome outcome = queues ? join_queue(attempt) : TAKEN;
    if (outcome == TAKEN)
        return take(attempt, wanted);
    /* The run in front of us may have been stopped, with the file free. */
    if (target->error.code != ERROR_LOCK_TIMEOUT || lock_try(wanted.fd, kind) < 0)
        return outcome;
    error_clear(&target->error);
    side_lock_release(&target->lock.queue);
    return TAKEN;
}

/*
 * The caller's lock keeps others out, but not its own children: they take turns. The name does not
 * cover other links, and the second lock may be usable for one run and not the next, so each run
 * takes both if it can.
 */
static enum outcome take_turn(struct attempt *attempt)
{
    struct target *target = attempt->target;
    struct lock *lock = &target->lock;
    if (!target->at.can.remote)
        lock->other = walk_open(&target->at.walk, O_WRONLY | O_APPEND | O_NONBLOCK);
    if (lock->other >= 0 && !lock_last_byte_is_usable(lock->other))
        fd_release(&lock->other);
    const struct wanted_lock second = {.fd = lock->other, .kind = LOCK_LAST_BYTE};
    const enum outcome outcome = lock_name(attempt);
    return outcome == TAKEN && second.fd >= 0 ? take(attempt, second) : outcome;
}

/* A lock that can be had is nobody's, which spares the search of our descriptors. */
static bool locked_by_caller(const struct target *target)
{
    return target->request->caller_may_lock && target->kind == TARGET_FILE &&
           (target->at.fd < 0 || lock_try(target->at.fd, LOCK_WHOLE) < 0) &&
           lock_is_inherited(target_node(target));
}

static enum outcome acquire(struct attempt *attempt)
{
    struct target *target = attempt->target;
    const bool remote = target->at.can.remote;
    if (target->request->no_lock || target->at.walk.end == WALK_PARENT_MISSING)
        return target_open(target, true) ? TAKEN : FAILED;
    if (!remote && !target_open(target, true))
        return FAILED;

    if (remote)
        location_close(&target->at);
    const bool inherited = locked_by_caller(target);
    const enum outcome outcome = inherited ? take_turn(attempt)
                                 : remote  ? join_queue(attempt)
                                           : TAKEN;
    if (outcome != TAKEN)
        return outcome;
    if (!target_open(target, true))
        return FAILED;
    if (target->kind == TARGET_FILE)
        return inherited ? TAKEN : lock_file(attempt);
    return target->context->read_only || (remote && target->lock.queue.held) ? TAKEN
                                                                             : lock_name(attempt);
}

static void release_all_but_queue(struct target *target)
{
    struct lock *lock = &target->lock;
    side_lock_release(&lock->name);
    fd_release(&lock->other);
    location_close(&target->at);
    lock->taken = false;
    lock->failure = 0;
}

void lock_release(struct target *target)
{
    release_all_but_queue(target);
    side_lock_release(&target->lock.queue);
}

/* Our place in the queue is kept, if it is still the queue for this path. */
static bool examine_again(struct target *target)
{
    note(target, "%s; looking again", TAKE(target->moved));
    release_all_but_queue(target);
    const bool had_directory = target->at.walk.end != WALK_PARENT_MISSING;
    if (!target_examine(target))
        return false;
    struct side_lock *queue = &target->lock.queue;
    if (!queue->held || queue->directory != target->at.directory ||
        strcmp(queue->name, temp_name(target->at.walk.name, ROLE_QUEUE).text) != 0)
        side_lock_release(queue);
    if (target->kind == TARGET_STREAM)
        return target_moved(target, "it has become a stream");
    return !had_directory || target->at.walk.end != WALK_PARENT_MISSING ||
           target_moved(target, "one of its directories has been removed");
}

static enum outcome lock_target(struct target *target, bool may_wait)
{
    target->lock.taken = target->kind == TARGET_STREAM;
    for (unsigned looks = 0; !target->lock.taken;) {
        struct attempt attempt = {target, may_wait, false};
        const enum outcome outcome = acquire(&attempt);
        target->lock.taken = outcome == TAKEN && target_confirm(target, SAME_INODE);
        if (target->lock.taken)
            break;
        looks += !attempt.waited || !lock_deadline_lasts(&target->context->lock_deadline);
        if (target->moved != NULL && looks == MAX_LOOKS)
            target_fail_moved(target);
        if (target->moved == NULL || !examine_again(target)) {
            lock_release(target);
            return outcome == BUSY ? BUSY : FAILED;
        }
    }
    if (target->at.can.remote || target->context->several)
        fd_release(&target->at.walk.fd);
    return TAKEN;
}

/* Two hard links would wait for each other, so the second takes the descriptor of the first. */
static enum outcome share_lock(struct target *target, struct target *const targets[], size_t count)
{
    for (size_t i = 0; i < count && target->kind == TARGET_FILE; i++) {
        struct target *holder = targets[i];
        if (!holder->lock.taken || holder->at.fd < 0 ||
            !node_same(target_node(holder), target_node(target)))
            continue;
        target->at.fd = fd_duplicate(holder->at.fd);
        target->at.readable = holder->at.readable;
        target->lock.taken = target->at.fd >= 0 && target_confirm(target, SAME_INODE);
        if (target->lock.taken)
            return TAKEN;
        target->moved = NULL;
        lock_release(target);
        break;
    }
    return target->error.code == ERROR_NONE ? BUSY : FAILED;
}

size_t lock_all(struct target *const targets[], size_t count)
{
    for (size_t next = 0; next < count;) {
        const size_t index = next++;
        struct target *target = targets[index];
        if (target->lock.taken || target->error.code != ERROR_NONE)
            continue;
        enum outcome outcome = lock_target(target, count == 1);
        if (outcome == BUSY)
            outcome = share_lock(target, targets, count);
        if (outcome == BUSY && lock_deadline_lasts(&target->context->lock_deadline)) {
            for (size_t i = 0; i < count; i++)
                lock_release(targets[i]);
            next = 0;
        }
        if (outcome == BUSY)
            outcome = lock_target(target, true);
        if (outcome == FAILED)
            return index;
    }
    return count;
}

void lock_sweep(struct target *target, const struct sweep *sweep)
{
    const struct side_lock *const held[] = {&target->lock.name, &target->lock.queue};
    const char *const roles[] = {ROLE_LOCK, ROLE_QUEUE};
    struct directory *directory = target->at.directory;
    if (target->at.walk.nameless || (directory->listed && directory->hidden_count == 0))
        return;
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        const struct temp_name name = temp_name(target->at.walk.name, roles[i]);
        const struct temp_name names[] = {temp_name_untilded(name.text), name};
        struct node node;
        for (size_t j = 0; j < (held[i]->fd < 0 ? 2U : 1U); j++)
            if (litter_find(sweep, directory, names[j].text, &node) && S_ISREG(node.mode))
                side_lock_sweep(directory, names[j]);
    }
}

bool lock_check_strength(struct target *target)
{
    const struct write_request *request = target->request;
    const int errnum = target->lock.failure;
    if (errnum != 0 && request_depends_on_old(request)) {
        error_set(&target->error, ERROR_NO_LOCK, errnum, "cannot lock it: %s", strerror(errnum));
        error_hint(&target->error, "--no-lock goes ahead, at the risk of losing an update");
        return false;
    }
    if (errnum != 0)
        add_warning(target, WARNING_NO_LOCK,
                    "cannot lock it (%s), so other writers are not held off", strerror(errnum));
    else if (target->at.can.local_locks && !request->no_lock &&
             (request_depends_on_old(request) || request->append))
        add_warning(
            target, WARNING_LOCAL_LOCK,
            "locks on this mount hold off only those who write through it, so an update from "
            "another machine or mount%s may be lost",
            target->at.can.locks_by_name && target_node(target)->links > 1
                ? ", or through another hard link,"
                : "");
    return true;
}

void lock_follow(struct target *target, int fd)
{
    location_close(&target->at);
    /* Elsewhere the file must stay closed, for a rollback to rename over it; the queue serves. */
    if (target->at.can.remote)
        fd_release(&fd);
    target->at.fd = fd;
    if (fd >= 0 && target->kind != TARGET_FILE)
        side_lock_release(&target->lock.name);
}

/* The write is under way, so it goes on without a lock that it cannot soon have. */
static void lock_briefly(struct target *target, void (*lock)(struct target *))
{
    if (target->at.can.remote)
        return; /* the queue serves */
    struct lock_deadline *lock_deadline = &target->context->lock_deadline;
    const struct lock_deadline usual = *lock_deadline;
    const struct error error = target->error;
    *lock_deadline = (struct lock_deadline){.timeout = seconds_to_take_again, .told = true};
    const char *moved = TAKE(target->moved);
    target->error = (struct error){0};
    lock(target);
    target->moved = moved;
    error_clear(&target->error);
    target->error = error;
    *lock_deadline = usual;
}

static void take_name(struct target *target)
{
    for (unsigned looks = 0; looks < MAX_LOOKS && !target->lock.name.held; looks++) {
        side_lock_release(&target->lock.name);
        target->moved = NULL;
        if (lock_name(&(struct attempt){target, true, false}) != FAILED || target->moved == NULL)
            break;
    }
}

void lock_keep_name(struct target *target)
{
    if (target->kind == TARGET_FILE && !target->request->no_lock)
        lock_briefly(target, take_name);
}

/*
 * Whoever has got the lock meanwhile sees the record, and lets go at once. A lock on the name is
 * kept, since another user who waits for it could not read the marker.
 */
static void take_again(struct target *target)
{
    struct side_lock name = target->lock.name;
    target->lock.name = SIDE_LOCK_INIT;
    release_all_but_queue(target);
    if (target_examine(target) && (name.fd < 0 || target->kind == TARGET_FILE))
        (void)lock_target(target, !target->shares_inode);
    if (name.fd >= 0) {
        side_lock_release(&target->lock.name);
        target->lock.name = name;
        target->lock.taken = true;
    }
}

void lock_take_again(struct target *target)
{
    lock_briefly(target, take_again);
}
