/*
 * What a line means to the structure of a configuration file: INI and its kin, and the files of
 * ssh and sshd. Only the line itself is looked at, never the file's name.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Some text that does not end in a NUL. */
struct span {
    const char *text;
    size_t length;
};

enum line_kind {
    LINE_BLANK,
    LINE_COMMENT, /* it starts with # or ; */
    LINE_OTHER,
    /* The rest are headers. */
    LINE_SECTION,    /* [NAME] */
    LINE_SSH_BLOCK,  /* Match or Host */
    LINE_SSH_GLOBAL, /* Match all or Host *, whose settings hold for everybody */
};

static inline bool line_is_header(enum line_kind kind)
{
    return kind >= LINE_SECTION;
}

/* Without the spaces and tabs at both ends. */
struct span span_trim(struct span span);

/*
 * `line` is trimmed. `in_section` says that a [NAME] came before, after which Match and Host are
 * ordinary keys. For a header, `name` becomes the NAME, or the ssh line without its comment.
 */
enum line_kind line_classify(struct span line, bool in_section, struct span *name);

/* Whether a header made of this name would be read back as that name. */
bool section_name_is_valid(const char *name);
