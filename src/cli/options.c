#include "cli/options.h"

#include "base/pattern.h"
#include "base/text.h"

#include <stdlib.h>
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

static bool is_among(const char *name, const char *words)
{
    AUTO_FREE char *list = text_format(" %s ", words != NULL ? words : "");
    AUTO_FREE char *word = text_format(" %s ", name);
    return strstr(list, word) != NULL;
}

const struct option_spec *options_nearest(struct option_table table, unsigned flags,
                                          const char *name, enum nearest which)
{
    const size_t length = strlen(name);
    const struct option_spec *nearest = NULL;
    size_t least = which == NEAREST_OF_ALL ? SIZE_MAX : MAX(length / 3, 2) + 1;
    for (size_t i = 0; i < table.count; i++) {
        const char *known = table.specs[i].name;
        const bool is_part = length >= 3 && strstr(known, name) != NULL;
        const size_t distance = is_among(name, table.specs[i].guesses)
                                    ? 0
                                    : MIN(edit_distance(name, known), is_part ? 2 : least);
        if (distance < least && (distance < length || which == NEAREST_OF_ALL) &&
            (table.specs[i].flags & flags) == flags) {
            least = distance;
            nearest = &table.specs[i];
        }
    }
    return nearest;
}

static const struct option_spec *find_option(struct option_table table, const char *name,
                                             size_t length)
{
    for (const struct option_spec *spec = table.specs; spec < table.specs + table.count; spec++)
        if (strncmp(spec->name, name, length) == 0 && spec->name[length] == '\0')
            return spec;
    return NULL;
}

option_set option_bit(struct option_table table, const struct option_spec *option)
{
    return (option_set)1 << (option - table.specs);
}

option_set options_named(struct option_table table, const char *names)
{
    option_set set = 0;
    while (names != NULL && *names != '\0') {
        const size_t length = strcspn(names, " ");
        const struct option_spec *spec = find_option(table, names, length);
        if (spec == NULL)
            abort();
        set |= option_bit(table, spec);
        names += length + (names[length] == ' ');
    }
    return set;
}

static bool fail_needs(struct option_table table, const struct option_spec *spec, option_set needs,
                       struct error *error)
{
    AUTO_FREE char *list = NULL;
    for (; needs != 0; needs &= needs - 1)
        text_append(&list, "%s--%s", list != NULL ? " or " : "",
                    table.specs[__builtin_ctzll(needs)].name);
    return fail(error, ERROR_USAGE, 0, "--%s needs %s", spec->name, list);
}

bool options_agree(struct option_table table, option_set checked, option_set given,
                   struct error *error)
{
    for (; checked != 0; checked &= checked - 1) {
        const struct option_spec *spec = &table.specs[__builtin_ctzll(checked)];
        const option_set needs = options_named(table, spec->needs);
        option_set conflicts = options_named(table, spec->conflicts);
        if (spec->only_with != NULL)
            conflicts |= ~(options_named(table, spec->only_with) | option_bit(table, spec));
        if (given & conflicts)
            return fail(error, ERROR_USAGE, 0, "--%s and --%s cannot be used together", spec->name,
                        table.specs[__builtin_ctzll(given & conflicts)].name);
        if (needs != 0 && !(given & needs))
            return fail_needs(table, spec, needs, error);
    }
    return true;
}

/* Takes the next word as the value, if the option needs one and none was attached to it. */
static bool complete_option(struct scanner *scanner, struct argument *argument, struct error *error)
{
    const struct option_spec *spec = argument->option;
    if (argument->value == NULL && needs_value(spec)) {
        if (*scanner->next == NULL)
            return fail(error, ERROR_USAGE, 0, "--%s needs a value: %s", spec->name, spec->value);
        argument->value = *scanner->next++;
    }
    return argument->value == NULL || spec->value != NULL ||
           fail(error, ERROR_USAGE, 0, "--%s takes no value", spec->name);
}

static bool scan_long(struct scanner *scanner, const char *text, struct argument *argument,
                      struct error *error)
{
    const size_t length = strcspn(text, "=");
    *argument = (struct argument){find_option(scanner->table, text, length),
                                  text[length] == '=' ? text + length + 1 : NULL};
    if (argument->option != NULL)
        return complete_option(scanner, argument, error);

    AUTO_FREE char *name = text_format("%.*s", (int)length, text);
    const struct option_spec *nearest = options_nearest(scanner->table, 0, name, NEAREST_IF_CLOSE);
    if (nearest == NULL)
        return fail(error, ERROR_USAGE, 0, "unknown option '--%s'", name);
    return fail(error, ERROR_USAGE, 0, "unknown option '--%s'; did you mean '--%s'?", name,
                nearest->name);
}

static bool scan_letter(struct scanner *scanner, struct argument *argument, struct error *error)
{
    const char *letter = TAKE(scanner->letters);
    const char *rest = letter[1] != '\0' ? letter + 1 : NULL;
    for (size_t i = 0; i < scanner->table.count; i++) {
        const struct option_spec *spec = &scanner->table.specs[i];
        if (spec->letter != *letter)
            continue;
        *argument = (struct argument){spec, needs_value(spec) ? rest : NULL};
        scanner->letters = needs_value(spec) ? NULL : rest;
        return complete_option(scanner, argument, error);
    }
    return fail(error, ERROR_USAGE, 0, "unknown option '-%.*s'", (int)MAX(utf8_length(letter), 1),
                letter);
}

bool scanner_next(struct scanner *scanner, struct argument *argument, struct error *error)
{
    for (;;) {
        if (scanner->letters != NULL && scan_letter(scanner, argument, error))
            return true;
        const char *word = *scanner->next;
        if (word == NULL || (scanner->stops_at_separator && strcmp(word, "--") == 0))
            return false;
        scanner->next++;
        if (scanner->past_separator || !looks_like_option(word)) {
            *argument = (struct argument){NULL, word};
            return true;
        }
        if (word[1] != '-')
            scanner->letters = word + 1;
        else if (word[2] == '\0')
            scanner->past_separator = true;
        else if (scan_long(scanner, word + 2, argument, error))
            return true;
    }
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

bool option_read(struct argument argument, void *structure, struct error *error)
{
    const struct option_spec *spec = argument.option;
    return spec->read == NULL || spec->read(argument, (char *)structure + spec->offset, error);
}

bool option_reject(struct argument argument, const char *expected, struct error *error)
{
    return fail(error, ERROR_USAGE, 0, "bad --%s '%s': use %s", argument.option->name,
                argument.value, expected);
}

bool read_flag(UNUSED struct argument argument, void *field, UNUSED struct error *error)
{
    *(bool *)field = true;
    return true;
}

bool read_constant(struct argument argument, void *field, UNUSED struct error *error)
{
    *(unsigned *)field = argument.option->constant;
    return true;
}

bool read_choice(struct argument argument, void *field, struct error *error)
{
    const char *const *words = argument.option->words;
    AUTO_FREE char *list = NULL;
    for (unsigned i = 0; words[i] != NULL; i++) {
        if (strcmp(words[i], argument.value) == 0) {
            *(unsigned *)field = i;
            return true;
        }
        text_append(&list, "%s%s", i == 0 ? "" : words[i + 1] != NULL ? ", " : " or ", words[i]);
    }
    return option_reject(argument, list, error);
}

bool read_pattern(struct argument argument, void *patterns, struct error *error)
{
    if (argument.value[0] == '\0' || argument.value[0] == '/')
        return option_reject(argument, "a name, or a path relative to the top of the tree", error);
    patterns_add(patterns, argument.value);
    return true;
}
