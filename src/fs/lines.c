#include "fs/lines.h"

#include "base/fd.h"
#include "base/text.h"
#include "fs/copy.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    LARGEST_BUFFER = LONGEST_LINE + sizeof BYTE_ORDER_MARK + sizeof "\r\n"
};

/* A line that is cut off at the buffer's end is read again, as the start of the next run. */
static ssize_t read_whole_lines(struct line_reader *reader)
{
    for (size_t wanted = COPY_BUFFER_SIZE;; wanted = MIN(4 * wanted, LARGEST_BUFFER)) {
        if (wanted > reader->capacity) {
            reader->buffer = resize(reader->buffer, wanted + 1, 1);
            reader->capacity = wanted;
        }
        const ssize_t count = fd_read_at(reader->fd, reader->buffer, wanted, reader->next);
        errno = count < 0 ? errno : EILSEQ;
        if (count < 0 || memchr(reader->buffer, '\0', (size_t)count) != NULL)
            return -1;
        if ((size_t)count < wanted)
            return count;
        const char *end = memrchr(reader->buffer, '\n', wanted);
        if (end != NULL)
            return end + 1 - reader->buffer;
        errno = EOVERFLOW;
        if (wanted == LARGEST_BUFFER)
            return -1;
    }
}

/* A file with CR line ends would be read as one line, and an edit would replace all of it. */
static bool ends_lines_with_cr(const char *whole, size_t size)
{
    return memchr(whole, '\n', size) == NULL && memchr(whole, '\r', size - 1) != NULL;
}

int lines_read(struct line_reader *reader)
{
    const ssize_t count = reader->fd < 0 ? 0 : read_whole_lines(reader);
    if (count <= 0)
        return (int)count;
    errno = ENOMSG;
    if (reader->next == 0 && ends_lines_with_cr(reader->buffer, (size_t)count))
        return -1;
    reader->buffer[count] = '\0';
    reader->text = reader->buffer;
    while (reader->next == 0 && text_starts_with(reader->text, BYTE_ORDER_MARK))
        reader->text += strlen(BYTE_ORDER_MARK);
    reader->offset = reader->next + (reader->text - reader->buffer);
    reader->next += count;
    reader->size = (size_t)(reader->next - reader->offset);

    struct line first = {0};
    errno = EOVERFLOW;
    return reader->size > LONGEST_LINE && lines_next(reader, &first) && first.length > LONGEST_LINE
               ? -1
               : true;
}

bool lines_next(const struct line_reader *reader, struct line *line)
{
    const char *start = line->text != NULL ? line->text + line->full_length : reader->text;
    const size_t left = reader->size - (size_t)(start - reader->text);
    if (left == 0)
        return false;
    const char *newline = memchr(start, '\n', left);
    const size_t length = newline != NULL ? (size_t)(newline - start) : left;
    const bool has_cr = length > 0 && start[length - 1] == '\r';
    *line = (struct line){start,
                          length - has_cr,
                          length + (newline != NULL),
                          reader->offset + (start - reader->text),
                          has_cr,
                          newline != NULL};
    return true;
}

struct line lines_previous(const struct line_reader *reader, const struct line *line)
{
    const char *newline = memrchr(reader->text, '\n', (size_t)(line->text - 1 - reader->text));
    struct line previous = {.text = newline != NULL ? newline + 1 : reader->text};
    (void)lines_next(reader, &previous);
    return previous;
}

void line_reader_release(struct line_reader *reader)
{
    free(TAKE(reader->buffer));
}
