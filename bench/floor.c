/*
 * The floors of the benchmark. Each does only the work that no safe tool could leave out, by the
 * fastest means that was found, and gives none of safewrite's other guarantees.
 *
 *     floor replace FILE                  stdin to a new file, sync, rename, sync
 *     floor replace-unless-mounted FILE   the same, and read each mount namespace's table
 *     floor in-place FILE                 stage stdin, save the old content, sync, overwrite, sync
 *     floor compare DIR                   lock, compare and sync each of DIR/target/N/NAME
 *     floor parse FILE                    parse JSON with Jansson
 */
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/uio.h>
#include <unistd.h>

#ifndef RWF_DONTCACHE
#define RWF_DONTCACHE 0x80
#endif

#define MUST(call)                        \
    ({                                    \
        __typeof__(call) result = (call); \
        if (result < 0)                   \
            err(1, "%s", #call);          \
        result;                           \
    })

enum {
    SMALL = 8 * 1024,
    CHUNK = 512 * 1024,
    DIRECT_CHUNK = 8 * 1024 * 1024,
    LARGEST_CACHED_STAGE = 512 * 1024 * 1024,
    MOST_THREADS = 16
};

/* The entries of a directory, which threads take in turn. */
struct crew {
    int directory;
    struct dirent **entries;
    int count;
    atomic_int next;
    void (*work)(int directory, const char *name);
    pthread_t threads[MOST_THREADS];
    size_t thread_count;
};

static int is_number(const struct dirent *entry)
{
    return entry->d_name[0] >= '0' && entry->d_name[0] <= '9';
}

static void *serve(void *argument)
{
    struct crew *crew = argument;
    for (int index; (index = crew->next++) < crew->count;)
        crew->work(crew->directory, crew->entries[index]->d_name);
    return NULL;
}

static void crew_start(struct crew *crew, const char *path, size_t threads)
{
    crew->directory = MUST(open(path, O_RDONLY | O_CLOEXEC));
    crew->count = MUST(scandir(path, &crew->entries, is_number, NULL));
    while (crew->thread_count < threads)
        if (pthread_create(&crew->threads[crew->thread_count++], NULL, serve, crew) != 0)
            errx(1, "cannot start a thread");
}

static void crew_finish(struct crew *crew)
{
    (void)serve(crew);
    while (crew->thread_count > 0)
        (void)pthread_join(crew->threads[--crew->thread_count], NULL);
}

static void write_all(int fd, char *bytes, size_t size, int flags)
{
    for (size_t done = 0; done < size;) {
        const ssize_t count =
            pwritev2(fd, &(struct iovec){bytes + done, size - done}, 1, -1, flags);
        if (count < 0 && errno == EOPNOTSUPP && flags != 0)
            flags = 0;
        else
            done += (size_t)MUST(count);
    }
}

/* `crew` works while the new file is written and synced. */
static void replace(const char *name, struct crew *crew)
{
    static char buffer[CHUNK];
    const int fd = MUST(open("floor.new", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE));
    for (size_t size = CHUNK, chunks = 0; size == CHUNK; chunks++) {
        size = fread(buffer, 1, CHUNK, stdin);
        write_all(fd, buffer, size, size == CHUNK ? RWF_DONTCACHE : 0);
        if (chunks == 0 && size == CHUNK)
            (void)MUST(fcntl(STDIN_FILENO, F_SETPIPE_SZ, 2 * CHUNK));
    }
    if (ferror(stdin))
        errx(1, "cannot read stdin");
    (void)MUST(fsync(fd));
    crew_finish(crew);
    (void)MUST(rename("floor.new", name));
    const int directory = MUST(open(".", O_RDONLY | O_CLOEXEC));
    (void)MUST(fsync(directory));
}

/* A user may not ask for another's namespace, so the first mount's id has to stand for it. */
static void read_mounts(int proc, const char *pid)
{
    static atomic_bool seen[UINT16_MAX + 1];
    char text[SMALL];
    (void)snprintf(text, sizeof text, "%s/mountinfo", pid);
    const int fd = openat(proc, text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return; /* it has exited */
    char id[sizeof "2147483647"] = "";
    if (read(fd, id, sizeof id - 1) > 0 &&
        !atomic_exchange(&seen[(uint16_t)strtol(id, NULL, 10)], true))
        while (read(fd, text, sizeof text) > 0)
            continue;
    (void)close(fd);
}

/* Copies a whole file from the page cache to a new one without a name. */
static int copy_of(int fd, size_t size, int flags)
{
    const int copy = MUST(open(".", O_TMPFILE | O_RDWR | O_CLOEXEC | flags, S_IRUSR));
    char *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    if (bytes == MAP_FAILED)
        err(1, "mmap");
    for (size_t done = 0; done < size; done += DIRECT_CHUNK)
        write_all(copy, bytes + done, MIN(size - done, DIRECT_CHUNK), 0);
    (void)MUST(munmap(bytes, size));
    return copy;
}

/* Both versions have one size, which is a multiple of DIRECT_CHUNK. Nothing is compared or summed.
 */
static void in_place(const char *name)
{
    static _Alignas(4096) char buffer[DIRECT_CHUNK];
    const int fd = MUST(open(name, O_RDWR | O_CLOEXEC));
    const size_t size = (size_t)MUST(lseek(STDIN_FILENO, 0, SEEK_END));
    const bool is_cached = size <= LARGEST_CACHED_STAGE;
    const int stage = copy_of(STDIN_FILENO, size, is_cached ? 0 : O_DIRECT);
    const int undo = copy_of(fd, size, O_DIRECT);
    (void)MUST(fsync(undo));

    (void)MUST(lseek(stage, 0, SEEK_SET));
    for (ssize_t count;
         (count = MUST(read(stage, buffer, is_cached ? CHUNK : sizeof buffer))) > 0;) {
        write_all(fd, buffer, (size_t)count, 0);
        if (MUST(lseek(fd, 0, SEEK_CUR)) % DIRECT_CHUNK == 0)
            (void)MUST(sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE));
    }
    (void)MUST(fsync(fd));
}

static void compare_directory(int targets, const char *name)
{
    char left[SMALL];
    char right[SMALL];
    (void)snprintf(left, sizeof left, "../source/%s", name);
    const int sources = MUST(openat(targets, left, O_RDONLY | O_CLOEXEC));
    const int fd = MUST(openat(targets, name, O_RDONLY | O_CLOEXEC));
    DIR *listing = fdopendir(fd);
    if (listing == NULL)
        err(1, "fdopendir");
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        if (!is_number(entry))
            continue;
        const int source = MUST(openat(sources, entry->d_name, O_RDONLY | O_CLOEXEC));
        const int target = MUST(openat(fd, entry->d_name, O_RDONLY | O_CLOEXEC));
        (void)MUST(flock(target, LOCK_EX));
        const ssize_t size = MUST(read(source, left, sizeof left));
        if (MUST(read(target, right, sizeof right)) != size ||
            memcmp(left, right, (size_t)size) != 0)
            warnx("%s/%s differs", name, entry->d_name);
        (void)MUST(fsync(target));
        (void)close(source);
        (void)close(target);
    }
    (void)MUST(fsync(fd));
    (void)closedir(listing);
    (void)close(sources);
}

static void parse(const char *name)
{
    const int fd = MUST(open(name, O_RDONLY | O_CLOEXEC));
    const size_t size = (size_t)MUST(lseek(fd, 0, SEEK_END));
    const char *text = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    if (text == MAP_FAILED || json_loadb(text, size, JSON_REJECT_DUPLICATES, NULL) == NULL)
        errx(1, "cannot parse %s", name);
}

int main(int argc, char **argv)
{
    static struct crew crew;
    const char *work = argc == 3 ? argv[1] : "";
    if (strcmp(work, "replace") == 0) {
        replace(argv[2], &crew);
    } else if (strcmp(work, "replace-unless-mounted") == 0) {
        crew.work = read_mounts;
        crew_start(&crew, "/proc", 1);
        replace(argv[2], &crew);
    } else if (strcmp(work, "in-place") == 0) {
        in_place(argv[2]);
    } else if (strcmp(work, "compare") == 0) {
        (void)MUST(chdir(argv[2]));
        crew.work = compare_directory;
        crew_start(&crew, "target", MOST_THREADS - 1);
        crew_finish(&crew);
    } else if (strcmp(work, "parse") == 0) {
        parse(argv[2]);
    } else {
        errx(2, "usage: floor replace|replace-unless-mounted|in-place|compare|parse PATH");
    }
    return 0;
}
