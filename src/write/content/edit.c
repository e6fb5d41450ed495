#include "write/content/edit.h"

#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "fs/copy.h"
#include "fs/lines.h"
#include "write/permission.h"
#include "write/warnings.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_NUMBERS = 20
};

/* The lines of the file that are one thing that we look for. */
struct hits {
    size_t count;
    struct line first; /* its `text` is gone */
    char *numbers;     /* for a message */
};

struct editor {
    struct update *update;
    struct target *target;
    const struct edit_request *request;
    bool removing;
    char *line; /* the input of --line */

    size_t number;    /* of the lines seen */
    const char *end;  /* how new lines end, or NULL before the first line */
    struct line last; /* its `text` is gone */
    off_t size;
    struct hits matching, exact; /* for --line */
    struct hits begins, ends;    /* for --block */

    off_t copied; /* the old content up to here has been dealt with */
};

static void editor_release(struct editor *editor)
{
    free(editor->line);
    free(editor->matching.numbers);
    free(editor->exact.numbers);
    free(editor->begins.numbers);
    free(editor->ends.numbers);
}

static bool fail_staging(const struct editor *editor)
{
    return fail_system(&editor->target->error, ERROR_IO, "cannot stage the new content");
}

static bool add(struct editor *editor, const char *bytes, size_t size)
{
    struct stage *stage = editor->update->input.edited;
    if (fd_write_at(stage->file.fd, bytes, size, stage->size) < 0)
        return fail_staging(editor);
    stage->size += (off_t)size;
    return true;
}

static bool add_line(struct editor *editor, const char *text)
{
    AUTO_FREE char *line = text_format("%s%s", text, editor->end);
    return add(editor, line, strlen(line));
}

/* Copies the old content up to `start`, and passes over what lies between that and `end`. */
static bool cut(struct editor *editor, off_t start, off_t end)
{
    struct stage *stage = editor->update->input.edited;
    const struct copy copy = {editor->target->at.fd,  stage->file.fd,
                              editor->copied,         stage->size,
                              start - editor->copied, .write_back = stage->write_back,
                              .stoppable = true};
    if (copy.length > 0 && copy_exactly(copy) < 0)
        return fail_staging(editor);
    stage->size += copy.length;
    editor->copied = end;
    return true;
}

static off_t end_of(const struct line *line)
{
    return line->offset + (off_t)line->full_length;
}

static bool is(const struct line *line, const char *text)
{
    return text != NULL && strncmp(line->text, text, line->length) == 0 &&
           text[line->length] == '\0';
}

static bool fail_reading(const struct editor *editor, bool input)
{
    struct error *error = &editor->target->error;
    const char *what = input ? "the input" : "it";
    const enum error_code code = input ? ERROR_BAD_INPUT : ERROR_NOT_TEXT;
    if (errno == EILSEQ)
        return fail(error, code, 0, "%s is not text: it holds a NUL byte, as UTF-16 does", what);
    if (errno == EOVERFLOW)
        return fail(error, code, 0, "%s is not text: it has a line of more than 16 MiB", what);
    if (errno != ENOMSG)
        return fail_errno(error, ERROR_IO, "cannot read %s", what);
    error_set(error, code, 0, "%s has lines that end in a carriage return without a newline", what);
    error_hint(error, "mac2unix converts such lines");
    return false;
}

static bool check_input_line(struct editor *editor, const struct line *line, size_t number)
{
    struct error *error = &editor->target->error;
    if (line->length > 0 && line->text[line->length - 1] == '\r')
        return fail(error, ERROR_BAD_INPUT, 0, "line %zu of the input ends in two carriage returns",
                    number);
    if (editor->request->kind == EDIT_BLOCK)
        return (!is(line, editor->request->begin) && !is(line, editor->request->end)) ||
               fail(error, ERROR_BAD_INPUT, 0,
                    "line %zu of the input is a marker of the block itself", number);
    if (number == 1) {
        editor->line = text_format("%.*s", (int)line->length, line->text);
        return true;
    }
    error_set(error, ERROR_BAD_INPUT, 0, "--line takes one line, and the input has more");
    error_hint(error, "--block=NAME takes several");
    return false;
}

/* Checks the input or, if `copying`, adds it with the file's line ends. */
static bool go_through_input(struct editor *editor, bool copying)
{
    AUTO(line_reader_release)
    struct line_reader reader = {.fd = editor->update->input.stage.file.hold};
    AUTO(bytes_release) struct bytes run = {0};
    size_t number = 0;
    int more;
    while ((more = lines_read(&reader)) > 0) {
        run.size = 0;
        for (struct line line = {0}; lines_next(&reader, &line);) {
            if (!copying && !check_input_line(editor, &line, ++number))
                return false;
            if (copying) {
                bytes_add(&run, line.text, line.length);
                bytes_add(&run, editor->end, strlen(editor->end));
            }
        }
        if (!add(editor, run.data, run.size))
            return false;
    }
    if (more < 0)
        return fail_reading(editor, true);
    editor->removing |= !copying && number == 0;
    return !editor->removing || editor->target->request->allow_empty ||
           fail(&editor->target->error, ERROR_EMPTY_INPUT, 0,
                "the input is empty, but for a byte order mark");
}

static void count(struct hits *hits, const struct line *line, size_t number)
{
    if (hits->count++ == 0)
        hits->first = *line;
    if (hits->count <= MOST_NUMBERS)
        text_append(&hits->numbers, "%s%zu", hits->count > 1 ? ", " : "", number);
    else if (hits->count == MOST_NUMBERS + 1)
        text_append(&hits->numbers, " and more");
}

/* glibc reports a lack of memory as no match, and only errno tells the two apart. */
static bool search(const regex_t *pattern, const char *text)
{
    errno = 0;
    const int result = regexec(pattern, text, 0, NULL, 0);
    if (result != 0 && (result != REG_NOMATCH || errno == ENOMEM))
        memory_exhausted();
    return result == 0;
}

static bool matches(const regex_t *pattern, const struct line *line)
{
    const char after = line->text[line->length];
    line->text[line->length] = '\0';
    const bool found = search(pattern, line->text);
    line->text[line->length] = after;
    return found;
}

/* One search of a whole run costs far less than one of each line. A CR would hide a line's end. */
static bool may_match(const regex_t *pattern, const struct line_reader *reader)
{
    if (pattern == NULL)
        return false;
    if (memchr(reader->text, '\r', reader->size) == NULL)
        return search(pattern, reader->text);
    AUTO_FREE char *text = copy_string(reader->text);
    for (char *cr = text; (cr = strchr(cr, '\r')) != NULL; cr++)
        if (cr[1] == '\n' || cr[1] == '\0')
            *cr = '\n';
    return search(pattern, text);
}

static bool scan_run(struct editor *editor, const struct line_reader *reader)
{
    const struct edit_request *request = editor->request;
    const bool worth_matching = may_match(request->pattern, reader);
    for (struct line line = {0}; lines_next(reader, &line); editor->last = line) {
        const size_t number = ++editor->number;
        if (editor->end == NULL)
            editor->end = line.has_cr ? "\r\n" : "\n";
        if (is(&line, editor->line))
            count(&editor->exact, &line, number);
        if (is(&line, request->begin))
            count(&editor->begins, &line, number);
        if (is(&line, request->end))
            count(&editor->ends, &line, number);
        if (worth_matching && matches(request->pattern, &line)) {
            count(&editor->matching, &line, number);
            if (editor->removing && !cut(editor, line.offset, end_of(&line)))
                return false;
        }
    }
    return true;
}

static bool scan(struct editor *editor)
{
    struct target *target = editor->target;
    AUTO(line_reader_release)
    struct line_reader reader = {.fd = target->kind == TARGET_FILE ? target->at.fd : -1};
    int more;
    while ((more = lines_read(&reader)) > 0)
        if (!check_not_stopped(&target->error) || !scan_run(editor, &reader))
            return false;
    editor->size = reader.next;
    if (editor->end == NULL)
        editor->end = "\n";
    return more == 0 || fail_reading(editor, false);
}

/* Leaves the stage at the start of a line after all of the old content. */
static bool go_to_end(struct editor *editor)
{
    const char *missing = editor->number == 0 || editor->last.has_lf ? ""
                          : editor->last.has_cr                      ? "\n"
                                                                     : editor->end;
    return cut(editor, editor->size, editor->size) && add(editor, missing, strlen(missing));
}

static bool put_line(struct editor *editor)
{
    const struct hits *matching = &editor->matching;
    if (editor->removing || (matching->count == 0 && editor->exact.count > 0))
        return true;
    if (matching->count == 0)
        return go_to_end(editor) && add_line(editor, editor->line);
    if (matching->count > 1) {
        error_set(&editor->target->error, ERROR_AMBIGUOUS, 0,
                  "the pattern of --line matches several lines: %s", matching->numbers);
        error_hint(&editor->target->error, "narrow the pattern, so that it matches one");
        return false;
    }
    /* The line keeps its own end. Without any, an empty one would be no line at all. */
    const struct line *old = &matching->first;
    return cut(editor, old->offset, old->offset + (off_t)old->length) &&
           (editor->line[0] == '\0' && old->full_length == old->length
                ? add_line(editor, "")
                : add(editor, editor->line, strlen(editor->line)));
}

static char *describe_marker(const char *marker, const struct hits *hits)
{
    return hits->count == 0 ? text_format("'%s' is on no line", marker)
                            : text_format("'%s' is on line%s %s", marker,
                                          hits->count > 1 ? "s" : "", hits->numbers);
}

static bool put_block(struct editor *editor)
{
    const struct edit_request *request = editor->request;
    const struct line *begin = &editor->begins.first;
    const struct line *end = &editor->ends.first;
    if (editor->begins.count == 0 && editor->ends.count == 0)
        return editor->removing ||
               (go_to_end(editor) && add_line(editor, request->begin) &&
                go_through_input(editor, true) && add_line(editor, request->end));
    if (editor->begins.count == 1 && editor->ends.count == 1 && begin->offset < end->offset)
        return editor->removing
                   ? cut(editor, begin->offset, end_of(end))
                   : cut(editor, end_of(begin), end->offset) && go_through_input(editor, true);

    AUTO_FREE char *begins = describe_marker(request->begin, &editor->begins);
    AUTO_FREE char *ends = describe_marker(request->end, &editor->ends);
    error_set(&editor->target->error, ERROR_AMBIGUOUS, 0,
              "cannot tell where the block is: %s, and %s", begins, ends);
    error_hint(&editor->target->error, "each marker must be there once, in that order, or neither");
    return false;
}

bool edit_apply(struct update *update)
{
    struct target *target = &update->target;
    const struct edit_request *request = &target->request->edit;
    const bool is_line = request->kind == EDIT_LINE;
    if (request->kind == EDIT_NONE)
        return true;
    if (!permission_check_readable(target, is_line ? "--line" : "--block"))
        return false;

    update->report.was_read = true;
    update->input.edited = copy_bytes(&STAGE_INIT, sizeof(struct stage));
    AUTO(editor_release) struct editor editor = {update, target, .request = request};
    if (!stage_create(update->input.edited, target, true) || !go_through_input(&editor, false) ||
        !scan(&editor) || !(is_line ? put_line(&editor) : put_block(&editor)) ||
        !cut(&editor, editor.size, editor.size))
        return false;
    stage_complete(update->input.edited, target);
    if (editor.removing && target->kind == TARGET_MISSING)
        update_enter(update, UPDATE_UNCHANGED);
    return true;
}
