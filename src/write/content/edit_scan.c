#include "write/content/edit_scan.h"

#include "base/text.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

enum {
    MOST_LISTED = 20,
    MOST_QUOTED = 5,
    MOST_QUOTED_BYTES = 60,
};

static struct span trimmed(const char *text)
{
    return text != NULL ? span_trim((struct span){text, strlen(text)}) : (struct span){0};
}

static bool is_same(struct span a, struct span b)
{
    return a.length == b.length && b.text != NULL && memcmp(a.text, b.text, a.length) == 0;
}

bool edit_is_marker(const struct edit_request *request, const struct line *line)
{
    const struct span text = span_trim((struct span){line->text, line->length});
    return is_same(text, trimmed(request->begin)) || is_same(text, trimmed(request->end));
}

struct edit_scan edit_scan_begin(const struct edit_request *request, const char *input,
                                 bool shows_lines)
{
    const bool starts_in_scope = request->section == NULL || request->section[0] == '\0';
    return (struct edit_scan){
        .request = request,
        .input = {input, input != NULL ? strlen(input) : 0},
        .shows_lines = shows_lines,
        .begin = trimmed(request->begin),
        .end = trimmed(request->end),
        .matcher = line_matcher_new(request->pattern),
        .place_matcher = line_matcher_new(request->place),
        .in_scope = starts_in_scope,
        .has_section = starts_in_scope,
        .place = -1,
        .first_indent = SIZE_MAX,
    };
}

void edit_scan_release(struct edit_scan *scan)
{
    line_matcher_free(scan->matcher);
    line_matcher_free(scan->place_matcher);
    free(scan->matching.list);
    free(scan->quotes);
    open_blocks_release(&scan->blocks);
    free(scan->begins.list);
    free(scan->ends.list);
}

void edit_scan_start_run(struct edit_scan *scan, const struct line_reader *reader)
{
    scan->reader = reader;
    scan->run_has_begin = scan->request->section != NULL && strstr(reader->text, "BEGIN ") != NULL;
    if (scan->number == 0)
        scan->section_end.offset = reader->offset; /* after a byte order mark */
    line_matcher_start_run(scan->matcher, reader->text, reader->size);
    line_matcher_start_run(scan->place_matcher, reader->text, reader->size);
}

static void count(struct hits *hits, const struct line *line, size_t number)
{
    if (hits->count++ == 0)
        hits->first = *line;
    if (hits->count <= MOST_LISTED)
        text_append(&hits->list, "%s%zu", hits->count > 1 ? ", " : "", number);
    else if (hits->count == MOST_LISTED + 1)
        text_append(&hits->list, " and more");
}

static bool take_header(struct edit_scan *scan, const struct line *line, enum line_kind kind,
                        struct span name, struct error *error)
{
    const char *wanted = scan->request->section;
    const bool is_section = kind == LINE_SECTION;
    const size_t indent = is_section ? strspn(line->text, " \t") : 0;
    const bool may_be_value = indent > scan->first_indent;
    scan->first_indent = SIZE_MAX;

    scan->headers++;
    scan->sections += is_section;
    scan->header_kind = kind;
    scan->header_number = scan->number;
    /* An indented one may really be a line of a value, and so a secret. */
    const struct span quoted = indent > 0 && !scan->shows_lines ? trimmed("...") : name;
    (void)snprintf(scan->header, sizeof scan->header, is_section ? "[%.*s]" : "%.*s",
                   (int)MIN(quoted.length, MOST_QUOTED_BYTES), quoted.text);
    if (wanted == NULL)
        return true;

    /* TOML may indent [a.b] under [a]. */
    const bool is_child = name.length > strlen(wanted) && text_starts_with(name.text, wanted) &&
                          name.text[strlen(wanted)] == '.';
    if (scan->in_scope && may_be_value && !is_child) {
        scan->section_end.doubt = "may be a header, or a part of the value above it";
        scan->section_end.doubt_number = scan->number;
    }
    scan->in_scope = is_section && name.length == strlen(wanted) &&
                     strncasecmp(name.text, wanted, name.length) == 0;
    if (!scan->in_scope)
        return true;
    scan->has_section = true;
    scan->section_end = (struct section_end){.offset = line_end(line)};
    if (memcmp(name.text, wanted, name.length) == 0)
        return true;
    error_set(error, ERROR_AMBIGUOUS, 0,
              "the header '%s' on line %zu differs from --section=%s only in letter case",
              scan->header, scan->number, wanted);
    error_hint(error, "some programs take both for one section, so spell them alike");
    return false;
}

/*
 * A line that is added inside a block would be lost when that block is next written. So the END
 * marker of any block counts as a setting, and if it lies past the section, the place moves back.
 */
static void follow_blocks(struct edit_scan *scan, const struct line *line, struct span text)
{
    struct section_end *end = &scan->section_end;
    struct open_block block;
    if (open_blocks_try_end(&scan->blocks, text, &block)) {
        if (scan->in_scope)
            end->offset = line_end(line);
        else if (end->offset > block.start)
            *end = block.outside;
    } else if (scan->run_has_begin) {
        const struct section_end nowhere = {0, "starts a block that holds the whole section",
                                            scan->number};
        open_blocks_try_begin(
            &scan->blocks, text,
            (struct open_block){NULL, line->offset, scan->in_scope ? *end : nowhere});
    }
}

/* Moves the end of the section past its settings, and past the file's opening comments or #!. */
static void extend_section(struct edit_scan *scan, const struct line *line, struct span text,
                           enum line_kind kind)
{
    if (scan->run_has_begin || scan->blocks.count > 0)
        follow_blocks(scan, line, text);
    scan->past_opening |= kind != LINE_COMMENT || scan->blocks.count > 0;
    if (scan->in_scope && (kind == LINE_OTHER || !scan->past_opening))
        scan->section_end.offset = line_end(line);
    if (kind == LINE_OTHER && scan->first_indent == SIZE_MAX)
        scan->first_indent = (size_t)(text.text - line->text);
}

static bool look_for_place(struct edit_scan *scan, const struct line *line, struct error *error)
{
    const bool after = scan->request->places_after;
    if (scan->place_matcher == NULL || (scan->place >= 0 && !after))
        return true;
    const int matches =
        scan->unsearched.text != NULL
            ? true
            : line_matcher_test(scan->place_matcher, line->text, line->length, error);
    if (matches > 0 && after)
        scan->unsearched = *line;
    else if (matches > 0)
        scan->place = line->offset;
    return matches >= 0;
}

/* Finds the last match of --after from the end, since a pattern such as ^ matches every line. */
bool edit_scan_flush(struct edit_scan *scan, struct error *error)
{
    struct line line = scan->unsearched;
    scan->unsearched.text = NULL;
    if (line.text == NULL)
        return true;
    int matches;
    while ((matches =
                line_matcher_test_alone(scan->place_matcher, line.text, line.length, error)) == 0 &&
           line.text != scan->reader->text)
        line = lines_previous(scan->reader, &line);
    if (matches > 0)
        scan->place = line_end(&line);
    return matches >= 0;
}

static void count_match(struct edit_scan *scan, const struct line *line, enum line_kind kind)
{
    if (scan->matching.count == 0)
        scan->first_match_headers = scan->headers;
    scan->matches_apart |= scan->headers != scan->first_match_headers;
    count(&scan->matching, line, scan->number);
    if (scan->shows_lines && scan->matching.count <= MOST_QUOTED)
        text_append(&scan->quotes, "; line %zu is '%.*s%s'", scan->number,
                    (int)MIN(line->length, MOST_QUOTED_BYTES), line->text,
                    line->length > MOST_QUOTED_BYTES ? "..." : "");
    if (kind != LINE_COMMENT && scan->active_count++ == 0)
        scan->active = *line;
}

int edit_scan_line(struct edit_scan *scan, const struct line *line, struct error *error)
{
    const struct span whole = {line->text, line->length};
    const struct span text = span_trim(whole);
    struct span name = {0};
    const enum line_kind kind = line_classify(text, scan->sections > 0, &name);
    scan->number++;
    if (line_is_header(kind) && !take_header(scan, line, kind, name, error))
        return -1;
    if (scan->request->section != NULL) {
        extend_section(scan, line, text, kind);
        if (!scan->in_scope || line_is_header(kind))
            return edit_scan_flush(scan, error) ? 0 : -1;
    }

    scan->has_input |= is_same(whole, scan->input);
    if (is_same(text, scan->begin))
        count(&scan->begins, line, scan->number);
    if (is_same(text, scan->end))
        count(&scan->ends, line, scan->number);
    if (!look_for_place(scan, line, error))
        return -1;
    const int matches = line_matcher_test(scan->matcher, line->text, line->length, error);
    if (matches > 0)
        count_match(scan, line, kind);
    return matches;
}

const struct line *edit_scan_match(const struct edit_scan *scan, struct error *error)
{
    if (scan->matching.count == 1)
        return &scan->matching.first;
    if (scan->active_count == 1 && !scan->matches_apart)
        return &scan->active;
    error_set(error, ERROR_AMBIGUOUS, 0, "the pattern of --line matches several lines: %s%s",
              scan->matching.list, scan->quotes != NULL ? scan->quotes : "");
    error_hint(error, "narrow the pattern%s, so that it matches one",
               scan->matches_apart && scan->request->section == NULL ? " or add --section" : "");
    return NULL;
}

off_t edit_scan_place(const struct edit_scan *scan, off_t size, struct error *error)
{
    const struct edit_request *request = scan->request;
    const bool in_ssh_file = line_is_header(scan->header_kind) && scan->sections == 0;
    if (scan->place >= 0)
        return scan->place;
    if (scan->section_end.doubt != NULL) {
        error_set(error, ERROR_AMBIGUOUS, 0, "cannot tell where to add to the section: line %zu %s",
                  scan->section_end.doubt_number, scan->section_end.doubt);
        error_hint(error, "say where it goes, with --before=PATTERN or --after=PATTERN");
        return -1;
    }
    if (request->section != NULL && scan->has_section)
        return scan->section_end.offset;
    if (request->section != NULL && in_ssh_file) {
        error_set(error, ERROR_AMBIGUOUS, 0,
                  "it has no section [%s], and '%s' on line %zu is a header of another kind",
                  request->section, scan->header, scan->header_number);
        error_hint(error, "--after=PATTERN adds under a Match or Host line");
        return -1;
    }

    struct span name;
    if (request->section != NULL || request->kind == EDIT_BLOCK ||
        (scan->header_kind != LINE_SSH_BLOCK && scan->sections < 2) ||
        line_is_header(line_classify(span_trim(scan->input), scan->sections > 0, &name)))
        return size;
    error_set(error, ERROR_AMBIGUOUS, 0,
              "at the end of the file, the line would fall under '%s' on line %zu", scan->header,
              scan->header_number);
    error_hint(error,
               "say where it goes, with %s, --before=PATTERN or --after=PATTERN; "
               "--after=^ is the end",
               in_ssh_file ? "--section= for the global part" : "--section=NAME");
    return -1;
}
