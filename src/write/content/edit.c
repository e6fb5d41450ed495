#include "write/content/edit.h"

#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "fs/copy.h"
#include "fs/lines.h"
#include "write/content/edit_scan.h"
#include "write/permission.h"
#include "write/warnings.h"

#include <stdlib.h>
#include <string.h>

struct editor {
    struct update *update;
    struct target *target;
    const struct edit_request *request;
    bool removing;
    char *line; /* the input of --line */

    const char *end;  /* how new lines end, or NULL before the first line */
    struct line last; /* its `text` is gone */
    off_t size;
    struct edit_scan scan;

    off_t copied; /* the old content up to here has been dealt with */
};

static void editor_release(struct editor *editor)
{
    free(editor->line);
    edit_scan_release(&editor->scan);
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
    if (editor->request->kind == EDIT_BLOCK && edit_is_marker(editor->request, line))
        return fail(error, ERROR_BAD_INPUT, 0,
                    "line %zu of the input is a marker of the block itself", number);

    /* It would end the section, so the next run would not find it there, and would add it again. */
    const char *section = editor->request->section;
    struct span name;
    if (section != NULL &&
        line_is_header(line_classify(span_trim((struct span){line->text, line->length}),
                                     section[0] != '\0', &name))) {
        error_set(error, ERROR_BAD_INPUT, 0,
                  "line %zu of the input is a header, which cannot lie in a section", number);
        error_hint(error, "leave the header out, or use --before or --after in place of --section");
        return false;
    }
    if (editor->request->kind == EDIT_BLOCK)
        return true;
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

static bool scan_run(struct editor *editor, const struct line_reader *reader)
{
    edit_scan_start_run(&editor->scan, reader);
    for (struct line line = {0}; lines_next(reader, &line); editor->last = line) {
        if (editor->end == NULL)
            editor->end = line.has_cr ? "\r\n" : "\n";
        const int matches = edit_scan_line(&editor->scan, &line, &editor->target->error);
        if (matches < 0 ||
            (matches && editor->removing && !cut(editor, line.offset, line_end(&line))))
            return false;
    }
    return edit_scan_flush(&editor->scan, &editor->target->error);
}

static bool scan(struct editor *editor)
{
    struct target *target = editor->target;
    const bool exists = target->kind == TARGET_FILE;
    /* A message may end up in a log that anybody can read. */
    const bool is_public = exists && (target_node(target)->mode & S_IROTH);
    editor->scan = edit_scan_begin(editor->request, editor->line, is_public);
    AUTO(line_reader_release) struct line_reader reader = {.fd = exists ? target->at.fd : -1};
    int more;
    while ((more = lines_read(&reader)) > 0)
        if (!check_not_stopped(&target->error) || !scan_run(editor, &reader))
            return false;
    editor->size = reader.next;
    if (editor->end == NULL)
        editor->end = "\n";
    return more == 0 || fail_reading(editor, false);
}

/* Leaves the stage at the start of the line where new lines go, after any new header. */
static bool go_to_place(struct editor *editor)
{
    const off_t place = edit_scan_place(&editor->scan, editor->size, &editor->target->error);
    const char *missing = place < editor->size || editor->scan.number == 0 || editor->last.has_lf
                              ? ""
                          : editor->last.has_cr ? "\n"
                                                : editor->end;
    if (place < 0 || !cut(editor, place, place) || !add(editor, missing, strlen(missing)))
        return false;
    if (editor->scan.has_section)
        return true;
    AUTO_FREE char *header = text_format("[%s]", editor->request->section);
    return add_line(editor, header);
}

static bool put_line(struct editor *editor)
{
    if (editor->removing)
        return true;
    if (editor->scan.matching.count == 0)
        return editor->scan.has_input || (go_to_place(editor) && add_line(editor, editor->line));
    /* The line keeps its own end. Without any, an empty one would be no line at all. */
    const struct line *old = edit_scan_match(&editor->scan, &editor->target->error);
    return old != NULL && cut(editor, old->offset, old->offset + (off_t)old->length) &&
           (editor->line[0] == '\0' && old->full_length == old->length
                ? add_line(editor, "")
                : add(editor, editor->line, strlen(editor->line)));
}

static char *describe_marker(const char *marker, const struct hits *hits)
{
    return hits->count == 0 ? text_format("'%s' is on no line", marker)
                            : text_format("'%s' is on line%s %s", marker,
                                          hits->count > 1 ? "s" : "", hits->list);
}

static bool put_block(struct editor *editor)
{
    const struct edit_request *request = editor->request;
    const struct line *begin = &editor->scan.begins.first;
    const struct line *end = &editor->scan.ends.first;
    if (editor->scan.begins.count == 0 && editor->scan.ends.count == 0)
        return editor->removing ||
               (go_to_place(editor) && add_line(editor, request->begin) &&
                go_through_input(editor, true) && add_line(editor, request->end));
    if (editor->scan.begins.count == 1 && editor->scan.ends.count == 1 &&
        begin->offset < end->offset)
        return editor->removing
                   ? cut(editor, begin->offset, line_end(end))
                   : cut(editor, line_end(begin), end->offset) && go_through_input(editor, true);

    AUTO_FREE char *begins = describe_marker(request->begin, &editor->scan.begins);
    AUTO_FREE char *ends = describe_marker(request->end, &editor->scan.ends);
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
