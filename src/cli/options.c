#include "cli/options.h"

#include "base/text.h"

#include <string.h>
#include <sys/param.h>

enum {
    HELP_COLUMN = 30,
    LONGEST_NAME = 40
};

static bool needs_value(const struct option_spec *spec)
{
    return spec->value != NULL && spec->value[0] != '[';
}

/* Levenshtein distance, keeping one row. `known` is an option's name. */
static size_t edit_distance(const char *typed, const char *known)
{
    const size_t length = strnlen(known, LONGEST_NAME);
    size_t row[LONGEST_NAME + 1];
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *typed != '\0'; typed++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            const size_t replaced = diagonal + (*typed != known[j - 1]);
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

const struct option_spec *options_nearest(struct option_table table, const char *name)
{
    const size_t length = strlen(name);
    const struct option_spec *nearest = NULL;
    size_t least = MAX(length / 3, 2) + 1;
    for (size_t i = 0; i < table.count; i++) {
        const char *known = table.specs[i].name;
        const bool is_part = length >= 3 && strstr(known, name) != NULL;
        const size_t distance = MIN(edit_distance(name, known), is_part ? 2 : least);
        if (distance < least && distance < length) {
            least = distance;
            nearest = &table.specs[i];
        }
    }
    return nearest;
}

static struct argument finish_option(struct scanner *scanner, size_t index, const char *value,
                                     struct error *error)
{
    const struct option_spec *spec = &scanner->table.specs[index];
    if (value == NULL && needs_value(spec) && *scanner->next != NULL)
        value = *scanner->next++;

    if (value == NULL && needs_value(spec))
        error_set(error, ERROR_USAGE, 0, "--%s needs a value: %s", spec->name, spec->value);
    else if (value != NULL && spec->value == NULL)
        error_set(error, ERROR_USAGE, 0, "--%s takes no value", spec->name);
    else
        return (struct argument){ARGUMENT_OPTION, index, value};
    return (struct argument){.kind = ARGUMENT_BAD};
}

static struct argument scan_long(struct scanner *scanner, const char *text, struct error *error)
{
    AUTO_FREE char *name = copy_string(text);
    const size_t length = strcspn(text, "=");
    name[length] = '\0';
    for (size_t i = 0; i < scanner->table.count; i++)
        if (strcmp(scanner->table.specs[i].name, name) == 0)
            return finish_option(scanner, i, text[length] == '=' ? text + length + 1 : NULL, error);

    const struct option_spec *nearest = options_nearest(scanner->table, name);
    if (nearest != NULL)
        error_set(error, ERROR_USAGE, 0, "unknown option '--%s'; did you mean '--%s'?", name,
                  nearest->name);
    else
        error_set(error, ERROR_USAGE, 0, "unknown option '--%s'", name);
    return (struct argument){.kind = ARGUMENT_BAD};
}

static struct argument scan_letter(struct scanner *scanner, struct error *error)
{
    const char *letter = TAKE(scanner->letters);
    const char *rest = letter[1] != '\0' ? letter + 1 : NULL;
    for (size_t i = 0; i < scanner->table.count; i++) {
        const struct option_spec *spec = &scanner->table.specs[i];
        if (spec->letter != *letter)
            continue;
        if (needs_value(spec))
            return finish_option(scanner, i, rest, error);
        scanner->letters = rest;
        return finish_option(scanner, i, NULL, error);
    }
    error_set(error, ERROR_USAGE, 0, "unknown option '-%.*s'", (int)MAX(utf8_length(letter), 1),
              letter);
    return (struct argument){.kind = ARGUMENT_BAD};
}

struct argument scanner_next(struct scanner *scanner, struct error *error)
{
    if (scanner->letters != NULL)
        return scan_letter(scanner, error);
    if (*scanner->next == NULL)
        return (struct argument){.kind = ARGUMENT_END};

    const char *word = *scanner->next++;
    if (word[0] != '-' || word[1] == '\0')
        return (struct argument){.kind = ARGUMENT_OPERAND, .value = word};
    if (strcmp(word, "--") == 0)
        return (struct argument){.kind = ARGUMENT_SEPARATOR};
    if (word[1] == '-')
        return scan_long(scanner, word + 2, error);
    scanner->letters = word + 1;
    return scan_letter(scanner, error);
}

void options_print(struct option_table table, FILE *stream)
{
    for (size_t i = 0; i < table.count; i++) {
        const struct option_spec *spec = &table.specs[i];
        if (spec->heading != NULL)
            (void)fprintf(stream, "\n%s:\n", spec->heading);

        AUTO_FREE char *usage =
            spec->letter != 0 ? text_format("  -%c, ", spec->letter) : copy_string("      ");
        text_append(&usage, "--%s", spec->name);
        if (needs_value(spec))
            text_append(&usage, "=%s", spec->value);
        else if (spec->value != NULL)
            text_append(&usage, "[=%s", spec->value + 1);
        (void)fprintf(stream, "%-*s %s\n", HELP_COLUMN - 1, usage, spec->help);
    }
}

bool options_choose(const char *option, const char *value, const char *const words[], size_t *index,
                    struct error *error)
{
    AUTO_FREE char *list = NULL;
    for (size_t i = 0; words[i] != NULL; i++) {
        if (strcmp(words[i], value) == 0) {
            *index = i;
            return true;
        }
        text_append(&list, "%s%s", i == 0 ? "" : words[i + 1] != NULL ? ", " : " or ", words[i]);
    }
    return fail(error, ERROR_USAGE, 0, "bad --%s '%s': use %s", option, value, list);
}
