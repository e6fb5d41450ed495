#include "base/ere.h"

#include "base/bytes.h"
#include "base/text.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <wctype.h>

struct translation {
    const char *next;
    struct bytes out;
    unsigned open_groups, groups;
    bool repeatable; /* what came last can take a repetition */
    unsigned weight; /* of the items since the last callout */
    const char *why;
};

struct byte_set {
    bool has[UCHAR_MAX + 1];
};

enum {
    A_CLASS = -1, /* in place of a byte */
    CALLOUT_WEIGHT = 16,
};

#define CALLOUT "(?C)"

static const char digits[] = "0123456789";

static bool refuse(struct translation *state, const char *why)
{
    state->why = why;
    return false;
}

static bool emit(struct translation *state, const char *text, bool repeatable)
{
    bytes_add(&state->out, text, strlen(text));
    state->repeatable = repeatable;
    return true;
}

static bool emit_byte(struct translation *state, unsigned char byte)
{
    char text[sizeof "\\xff"];
    (void)snprintf(text, sizeof text, "\\x%02x", byte);
    return emit(state, text, true);
}

static bool emit_set(struct translation *state, const struct byte_set *set, bool negated)
{
    emit(state, "[", false);
    for (unsigned byte = 0; byte <= UCHAR_MAX; byte++)
        if (set->has[byte] != negated && byte != '\n')
            emit_byte(state, (unsigned char)byte);
    return emit(state, "]", true);
}

/* Only ASCII is asked about, because C libraries differ on the other bytes. */
static bool is_in_class(unsigned byte, wctype_t class)
{
    return byte <= SCHAR_MAX && iswctype(byte, class);
}

/* Adds \d, \s or \w, or for a capital the opposite. Returns false for any other letter. */
static bool add_shorthand(struct byte_set *set, unsigned char letter)
{
    const int lower = tolower(letter);
    const wctype_t class = wctype(lower == 'd'   ? "digit"
                                  : lower == 's' ? "space"
                                  : lower == 'w' ? "alnum"
                                                 : "");
    for (unsigned byte = 0; class != 0 && byte <= UCHAR_MAX; byte++)
        set->has[byte] |=
            (is_in_class(byte, class) || (lower == 'w' && byte == '_')) == (letter == lower);
    return class != 0;
}

/* [:alpha:], or [.x.] or [=x=], which in the C locale are the byte x. */
static bool read_inner_brackets(struct translation *state, struct byte_set *set, int *byte)
{
    const char closing[] = {*state->next++, ']', '\0'};
    const char *end = strstr(state->next, closing);
    if (end == NULL)
        return refuse(state, "a [:, [. or [= in brackets is not closed");
    AUTO_FREE char *name = text_format("%.*s", (int)(end - state->next), state->next);
    state->next = end + strlen(closing);
    *byte = closing[0] == ':' ? A_CLASS : (unsigned char)name[0];
    if (*byte != A_CLASS)
        return strlen(name) == 1 || refuse(state, "[. .] and [= =] take one byte");
    const wctype_t class = wctype(name);
    if (class == 0)
        return refuse(state, "unknown class: use one such as [:alpha:] or [:space:]");
    for (unsigned member = 0; member <= UCHAR_MAX; member++)
        set->has[member] |= is_in_class(member, class);
    return true;
}

/* Reads one byte, or adds a class to the set. */
static bool read_member(struct translation *state, struct byte_set *set, int *byte)
{
    if (*state->next == '\0')
        return refuse(state, "a [ is not closed: write \\[ for the bracket itself");
    *byte = (unsigned char)*state->next++;
    const char after = *state->next;
    if (*byte == '[' && (after == ':' || after == '.' || after == '='))
        return read_inner_brackets(state, set, byte);

    /* POSIX takes a backslash for itself. That is sure to be meant only before the last ]. */
    if (*byte != '\\' || after == '\0' || state->next == strrchr(state->next, ']'))
        return true;
    state->next++;
    *byte = after == 't' ? '\t' : after == 'b' ? '\b' : after == '\\' ? '\\' : A_CLASS;
    return *byte != A_CLASS || add_shorthand(set, (unsigned char)after) ||
           refuse(state, "in brackets a backslash escapes nothing: put ] first and - last, write "
                         "other characters as they are, and write a backslash as \\\\");
}

static bool translate_brackets(struct translation *state)
{
    struct byte_set set = {0};
    const bool negated = *state->next == '^';
    const char *start = state->next += negated;
    do {
        int first = 0;
        if (!read_member(state, &set, &first))
            return false;
        int last = first;
        if (state->next[0] == '-' && state->next[1] != ']') {
            state->next++;
            if (!read_member(state, &set, &last))
                return false;
            if (first == A_CLASS || last < first)
                return refuse(state, "bad range in brackets: put a plain - last");
        }
        for (int byte = first; first != A_CLASS && byte <= last; byte++)
            set.has[byte] = true;
    } while (*state->next != ']');

    const char *last = state->next++ - 1;
    if (*start == ':' && *last == ':' && last - start > 1)
        return refuse(state, "a class needs two pairs of brackets, as in [[:space:]]");
    return emit_set(state, &set, negated);
}

static bool translate_escape(struct translation *state)
{
    const unsigned char escaped = (unsigned char)*state->next++;
    struct byte_set set = {0};
    if (escaped == '\0')
        return refuse(state, "it ends in a backslash: write \\\\ for the backslash itself");
    if (add_shorthand(&set, escaped))
        return emit_set(state, &set, false);
    if (escaped == 't')
        return emit_byte(state, '\t');
    if (escaped == 'b' || escaped == 'B')
        return emit(state, escaped == 'b' ? "\\b" : "\\B", false);
    if (escaped == '<' || escaped == '>')
        return emit(state, escaped == '<' ? "\\b(?=\\w)" : "\\b(?<=\\w)", false);
    if (escaped >= '1' && escaped <= '9') {
        const char reference[] = {'\\', 'g', '{', (char)escaped, '}', '\0'};
        return (unsigned)(escaped - '0') <= state->groups
                   ? emit(state, CALLOUT, false) && emit(state, reference, true)
                   : refuse(state, "a back-reference must come after its group");
    }
    /* To glibc, \` and \' are anchors. */
    return !isalnum(escaped) && escaped != '`' && escaped != '\''
               ? emit_byte(state, escaped)
               : refuse(state, "unknown escape: there are \\d, \\s, \\w, \\b and their capitals, "
                               "\\t, \\<, \\> and \\1 to \\9");
}

/* `start` is at a *, +, ? or {. */
static bool translate_repetition(struct translation *state, const char *start)
{
    if (*start == '{') {
        const char *end = state->next + strspn(state->next, digits);
        if (*end == ',')
            end += 1 + strspn(end + 1, digits);
        if (*end != '}' || end == state->next)
            return refuse(state, "a { starts a count, as in {2,5}: write \\{ for the brace itself");
        state->next = end + 1;
    }
    if (!state->repeatable)
        return refuse(state, "a *, +, ? or { must follow something that it can repeat; there are "
                             "no lazy or possessive repetitions, and no (?...) groups");

    /* Not every release of PCRE2 takes {,5} for a count. */
    AUTO_FREE char *text = text_format("%c%s%.*s", *start, text_starts_with(start, "{,") ? "0" : "",
                                       (int)(state->next - start - 1), start + 1);
    /* Whether it is lazy or optional, x*? matches the same lines as x*. */
    if ((*start == '*' || *start == '?') && *state->next == '?')
        state->next++;
    return emit(state, text, false);
}

static bool translate_next(struct translation *state)
{
    const char *start = state->next++;
    switch (*start) {
    case '\\':
        return translate_escape(state);
    case '[':
        return translate_brackets(state);
    case '*':
    case '+':
    case '?':
    case '{':
        return translate_repetition(state, start);
    case '(':
        state->open_groups++;
        state->groups++;
        return emit(state, "(" CALLOUT, false);
    case ')':
        if (state->open_groups == 0)
            return emit_byte(state, ')');
        state->open_groups--;
        return emit(state, ")", true);
    case '|':
        return emit(state, "|" CALLOUT, false);
    case '^':
        return emit(state, "^", false);
    case '$':
        return emit(state, "(?=\\r?$)", false);
    case '.':
        return emit(state, ".", true);
    default:
        return emit_byte(state, (unsigned char)*start);
    }
}

/*
 * Puts a callout before the item that starts at this offset of the result, if it can scan a whole
 * line, or if many have gone without. One before every item would double the time of a search.
 */
static void add_callout(struct translation *state, size_t offset)
{
    const char after = *state->next;
    state->weight += after == '*' || after == '+' || after == '{' ? CALLOUT_WEIGHT
                     : after == '?'                               ? CALLOUT_WEIGHT / 4
                                                                  : 1;
    if (state->weight < CALLOUT_WEIGHT || !state->repeatable)
        return;
    state->weight = 0;
    const size_t length = state->out.size - offset;
    bytes_add(&state->out, CALLOUT, strlen(CALLOUT));
    memmove(state->out.data + offset + strlen(CALLOUT), state->out.data + offset, length);
    memcpy(state->out.data + offset, CALLOUT, sizeof CALLOUT - 1);
}

char *ere_translate(const char *pattern, const char **why)
{
    struct translation state = {.next = pattern};
    for (size_t offset = 0; *state.next != '\0' && translate_next(&state); offset = state.out.size)
        add_callout(&state, offset);
    bytes_add(&state.out, "", 1);
    *why = state.why;
    if (state.why != NULL)
        bytes_release(&state.out);
    return state.out.data;
}
