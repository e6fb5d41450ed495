#include "write/content/sections.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t';
}

static struct span skip(struct span span, size_t count)
{
    return (struct span){span.text + count, span.length - count};
}

struct span span_trim(struct span span)
{
    while (span.length > 0 && is_blank(span.text[0]))
        span = skip(span, 1);
    while (span.length > 0 && is_blank(span.text[span.length - 1]))
        span.length--;
    return span;
}

static bool starts_with_any(struct span span, const char *bytes)
{
    return span.length > 0 && strchr(bytes, span.text[0]) != NULL;
}

/* The length of the start that has none of these bytes. */
static size_t length_before(struct span span, const char *bytes)
{
    size_t length = 0;
    while (length < span.length && strchr(bytes, span.text[length]) == NULL)
        length++;
    return length;
}

static bool holds_any(struct span span, const char *bytes)
{
    return length_before(span, bytes) < span.length;
}

/* Whether what stands in brackets is a shell test, a Markdown image, or a JSON or TOML array. */
static bool is_code(struct span inside)
{
    while (starts_with_any(inside, "["))
        inside = skip(inside, 1);
    const struct span words = span_trim(inside);
    if (starts_with_any(words, "!"))
        return true;
    if (words.text != inside.text)
        return holds_any(words, "$\"',=") || starts_with_any(words, "-");
    return starts_with_any(words, "0123456789\"'-") && holds_any(words, ",");
}

static bool is_section(struct span line, struct span *name)
{
    /* KDE writes [a][b], which is one name. */
    size_t end = 1;
    for (size_t depth = 1; depth > 0 || starts_with_any(skip(line, end), "["); end++) {
        if (end == line.length)
            return false;
        depth += line.text[end] == '[';
        depth -= line.text[end] == ']';
    }
    const struct span inside = {line.text + 1, end - 2};
    struct span rest = skip(line, end);
    /* Asterisk writes [name](template). In a link of Markdown, that would be an address. */
    const size_t template = length_before(rest, ")/.:#");
    if (starts_with_any(rest, "(") && starts_with_any(skip(rest, template), ")"))
        rest = skip(rest, template + 1);
    rest = span_trim(rest);
    *name = span_trim(inside);
    return name->length > 0 && (rest.length == 0 || starts_with_any(rest, "#;")) &&
           !is_code(inside);
}

/* ssh takes one = in place of the blanks after a keyword. */
static struct span next_word(struct span *rest)
{
    const struct span word = {rest->text, length_before(*rest, " \t=")};
    *rest = span_trim(skip(*rest, word.length));
    if (starts_with_any(*rest, "="))
        *rest = span_trim(skip(*rest, 1));
    return word;
}

/* `words` has spaces between. Letter case is ignored. */
static bool is_among(struct span word, const char *words)
{
    for (size_t length; *words != '\0'; words += length + (words[length] == ' ')) {
        length = strcspn(words, " ");
        if (length == word.length && strncasecmp(words, word.text, length) == 0)
            return true;
    }
    return false;
}

static enum line_kind classify_match(struct span arguments)
{
    if (is_among(arguments, "all"))
        return LINE_SSH_GLOBAL;
    struct span rest = skip(arguments, starts_with_any(arguments, "!"));
    return is_among(next_word(&rest),
                    "address all canonical command exec final group host invalid-user localaddress "
                    "localnetwork localport localuser originalhost rdomain sessiontype tagged user "
                    "version")
               ? LINE_SSH_BLOCK
               : LINE_OTHER;
}

/* In pg_hba.conf, a method follows the database, the user and the address. */
static bool is_postgres_rule(struct span arguments)
{
    for (unsigned index = 0; arguments.length > 0; index++)
        if (is_among(next_word(&arguments), "bsd cert gss ident ldap md5 oauth pam password peer "
                                            "radius reject scram-sha-256 sspi trust") &&
            index >= 3)
            return true;
    return false;
}

static enum line_kind classify_ssh(struct span line)
{
    struct span arguments = line;
    const struct span keyword = next_word(&arguments);
    if (is_among(keyword, "match"))
        return classify_match(arguments);
    if (!is_among(keyword, "host") || arguments.length == 0)
        return LINE_OTHER;
    /* host=NAME and HOST=NAME are settings in many formats, and `host NAME {` is dhcpd's. */
    if ((holds_any(line, "=") && strncmp(keyword.text, "Host", keyword.length) != 0) ||
        holds_any(arguments, "{;\\") || (keyword.text[0] == 'h' && is_postgres_rule(arguments)))
        return LINE_OTHER;
    return is_among(arguments, "*") ? LINE_SSH_GLOBAL : LINE_SSH_BLOCK;
}

enum line_kind line_classify(struct span line, bool in_section, struct span *name)
{
    if (line.length == 0)
        return LINE_BLANK;
    if (line.text[0] == '#' || line.text[0] == ';')
        return LINE_COMMENT;
    if (line.text[0] == '[')
        return is_section(line, name) ? LINE_SECTION : LINE_OTHER;

    /* This runs for each line of a large file, so most must be ruled out quickly. */
    const int first = line.text[0] | ('a' - 'A');
    if (in_section || (first != 'h' && first != 'm') || line.length <= strlen("host") ||
        strncasecmp(line.text, first == 'h' ? "host" : "matc", strlen("host")) != 0)
        return LINE_OTHER;
    *name = span_trim((struct span){line.text, length_before(line, "#")});
    return classify_ssh(*name);
}

bool section_name_is_valid(const char *name)
{
    AUTO_FREE char *header = text_format("[%s]", name);
    struct span read;
    return name[0] != '[' && strpbrk(name, "\r\n") == NULL &&
           is_section((struct span){header, strlen(header)}, &read) && read.length == strlen(name);
}
