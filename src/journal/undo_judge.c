/* Judging a file against its undo copy. */
#include "base/fd.h"
#include "journal/undo_format.h"
#include "journal/undo_layout.h"

#include <endian.h>
#include <string.h>
#include <sys/param.h>

/* What the pieces seen so far have in common. */
struct tally {
    bool all_old, all_new, all_explained;
};

/* One buffer's worth of the file, starting at `base`, with what the copy says belongs there. */
struct window {
    char actual[WINDOW];
    char recorded[WINDOW]; /* the old content, or for an append what was being added */
    struct window_entry entry;
};

static int read_window(int copy, const struct undo_header *header, int target, off_t base,
                       off_t end, struct window *window)
{
    const size_t size = (size_t)(end - base);
    if (fd_read_exactly(target, window->actual, size, base) < 0)
        return -1;
    if (header->kind == UNDO_APPEND)
        return fd_read_exactly(copy, window->recorded, size,
                               header->size + base - header->old_size);
    /* The read may run past what it is after; piece_end() keeps that part from being used. */
    return fd_read_at(copy, window->recorded, size, undo_content_offset(header) + base) < 0
               ? -1
               : read_entry(copy, header, base, &window->entry);
}

static void weigh_window(const struct undo_header *header, const struct window *window, off_t base,
                         off_t limit, struct tally *tally)
{
    const bool appending = header->kind == UNDO_APPEND;
    size_t index = 0;
    bool after_old_only = false;
    for (off_t start = base, end; start < limit; start = end, index++) {
        end = MIN(piece_end(header, start), limit);
        const char *actual = window->actual + (start - base);
        const size_t size = (size_t)(end - start);
        const bool as_recorded = (appending || end <= header->old_size) &&
                                 memcmp(actual, window->recorded + (start - base), size) == 0;
        const bool is_new =
            appending ? as_recorded
                      : end <= header->new_size && piece_digest(header, actual, end - start) ==
                                                       le64toh(window->entry.digests[index]);
        const bool is_old =
            !appending &&
            (is_unchanged(&window->entry, (size_t)(start - base)) ? is_new : as_recorded);
        /* A power cut can leave a file longer than the data that reached the disk. */
        const bool is_unwritten =
            start >= MIN(header->old_size, header->new_size) && all_zero(actual, size);

        /* A sector is written whole: new bytes behind the old end come with new ones before it. */
        const bool torn = after_old_only && start % SECTOR != 0 && start == header->old_size;
        after_old_only = is_old && !is_new;

        tally->all_old &= is_old;
        tally->all_new &= is_new;
        tally->all_explained &= is_old || (is_new && !torn) || is_unwritten;
    }
}

static int weigh(int copy, const struct undo_header *header, int target, off_t from, off_t to,
                 struct tally *tally)
{
    *tally = (struct tally){true, true, true};
    AUTO_FREE struct window *window = resize(NULL, 1, sizeof *window);
    for (off_t base = from, end; base < to && tally->all_explained; base = end) {
        end = MIN(base - base % WINDOW + WINDOW, to);
        if (read_window(copy, header, target, base, end, window) < 0)
            return -1;
        weigh_window(header, window, base, end, tally);
    }
    return 0;
}

static int judge_append(int copy, const struct undo_header *header, int target, off_t size)
{
    uint64_t tail = 0;
    struct tally tally;
    if (size < header->old_size)
        return FILE_IS_EDITED;
    if (digest_tail(header, target, &tail) < 0 ||
        weigh(copy, header, target, header->old_size, MIN(size, header->new_size), &tally) < 0)
        return -1;
    if (size == header->old_size && tail == header->tail_digest)
        return FILE_IS_OLD;
    /* What others have added behind a whole append is no reason to doubt it. */
    if (size >= header->new_size && tally.all_new)
        return FILE_IS_NEW;
    return size <= header->new_size && tally.all_explained && tail == header->tail_digest
               ? FILE_IS_MIXED
               : FILE_IS_EDITED;
}

static int judge_overwrite(int copy, const struct undo_header *header, int target,
                           const struct node *node)
{
    const off_t size = node->size;
    const off_t old_size = header->old_size;
    const off_t new_size = header->new_size;
    if (size != old_size && size != new_size &&
        (size < MIN(old_size, new_size) || size > MAX(old_size, new_size) || size % SECTOR != 0))
        return FILE_IS_EDITED;

    struct tally tally;
    if (weigh(copy, header, target, 0, size, &tally) < 0)
        return -1;
    if (!tally.all_explained)
        return FILE_IS_EDITED;
    /* Where the two contents are the same, the mode and owner tell how far the write has got. */
    const bool is_new = size == new_size && tally.all_new;
    if (size == old_size && tally.all_old &&
        !(is_new && attributes_equal(attributes_of(node), header->after)))
        return FILE_IS_OLD;
    return is_new ? FILE_IS_NEW : FILE_IS_MIXED;
}

int undo_judge(int copy, const struct undo_header *header, int target)
{
    struct node node;
    if (node_of(target, &node) < 0)
        return -1;
    return header->kind == UNDO_APPEND ? judge_append(copy, header, target, node.size)
                                       : judge_overwrite(copy, header, target, &node);
}

int undo_can_restore(int copy, const struct undo_header *header, int target)
{
    AUTO_FREE char *actual = resize(NULL, WINDOW, 1);
    const off_t common = header->partial ? MIN(header->old_size, header->new_size) : 0;
    for (off_t base = 0; base < common; base += WINDOW) {
        struct window_entry entry;
        const size_t size = window_share(common, base);
        const ssize_t present = fd_read_at(target, actual, size, base);
        if (present < 0 || read_entry(copy, header, base, &entry) < 0)
            return -1;
        for (size_t at = 0; at < size; at += SECTOR)
            if (is_unchanged(&entry, at) &&
                (at + SECTOR > (size_t)present ||
                 piece_digest(header, actual + at, SECTOR) != le64toh(entry.digests[at / SECTOR])))
                return false;
    }
    return true;
}
