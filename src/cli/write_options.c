#include "cli/write_options.h"

#include "base/mode.h"
#include "base/parse.h"
#include "base/text.h"
#include "cli/write_table.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_JOBS = 1024,
    MOST_PERCENT = 1000 * 1000
};

/* The options that were given for the run, or for one part, and that part's targets. */
struct words {
    option_set given;
    const char *values[OPT_COUNT];
    const char **targets;
    size_t target_count;
};

struct command_line {
    struct words run;
    struct words *parts;
    size_t part_count;
    char **command; /* NULL if there was no -- after the targets */
};

static const char *const recoveries[] = {"force", "discard", NULL};
static const char *const symlink_policies[] = {"safe", "follow", "refuse", "replace", NULL};
static const char *const special_policies[] = {"refuse", "replace", "write", NULL};
static const char *const strategies[] = {"auto", "atomic", "inplace", "rename", NULL};

static bool parse_min_size(const char *text, struct min_size *least)
{
    const size_t length = strlen(text);
    *least = (struct min_size){0};
    if (length == 0 || text[length - 1] != '%')
        return parse_size(text, &least->bytes);
    AUTO_FREE char *digits = text_format("%.*s", (int)length - 1, text);
    long long percent = 0;
    const bool valid = parse_number(digits, MOST_PERCENT, &percent);
    least->percent = (unsigned)percent;
    return valid;
}

static bool is_one_line(const char *text)
{
    return text[0] != '\0' && strpbrk(text, "\r\n") == NULL;
}

/* Returns what a good value looks like; NULL if this is one, or the error says so already. */
static const char *take_value(enum write_option option, const char *value,
                              struct write_order *order, struct write_request *request,
                              struct error *error)
{
    const char *name = write_options.specs[option].name;
    size_t index = 0;
    mode_t mode = 0;
    long long number = 0;
    switch (option) {
    case OPT_RECOVER:
        (void)options_choose(name, value, recoveries, &index, error);
        request->recovery = (enum recovery)(RECOVERY_FORCE + index);
        return NULL;
    case OPT_SYMLINKS:
        (void)options_choose(name, value, symlink_policies, &index, error);
        request->symlinks = (enum symlink_policy)index;
        return NULL;
    case OPT_SPECIAL:
        (void)options_choose(name, value, special_policies, &index, error);
        request->special = (enum special_policy)index;
        return NULL;
    case OPT_STRATEGY:
        (void)options_choose(name, value, strategies, &index, error);
        request->strategy = (enum strategy)index;
        return NULL;
    case OPT_OWNER: /* its names mean what --root says, which may come later */
        return NULL;
    case OPT_IF_MATCH:
    case OPT_INPUT_SHA256:
        return digest_parse(value,
                            option == OPT_IF_MATCH ? &request->if_match : &request->input_sha256)
                   ? NULL
                   : "64 hexadecimal digits";
    case OPT_MAX_SIZE:
        return parse_size(value, &request->max_size) ? NULL : "a size such as 4096, 64K or 10MiB";
    case OPT_MIN_SIZE:
        return parse_min_size(value, &request->min_size) ? NULL : "a size such as 100, 4K or 50%";
    case OPT_LOCK_TIMEOUT:
        return parse_seconds(value, &order->lock_timeout) ? NULL : "seconds, such as 10 or 0.5";
    case OPT_JOBS:
        order->jobs = parse_number(value, MOST_JOBS, &number) ? (size_t)number : 0;
        return order->jobs > 0 ? NULL : "a number from 1 to 1024";
    case OPT_MODE:
        if (mode_departs_from_chmod(value))
            return "a comma between its clauses, and either rights or one class after each "
                   "operator, as in u=rw,go=u";
        return parse_mode(value, 0, 0, &mode) ? NULL : "a mode such as 0640 or u+x,go-w";
    case OPT_LINE:
    case OPT_BLOCK:
        return is_one_line(value) ? NULL : "one line that is not empty";
    case OPT_MARKER:
        return is_one_line(value) && strstr(value, "{}") != NULL
                   ? NULL
                   : "one line with {} in it, such as '<!-- {} -->'";
    default:
        /* An unset variable in a script must not turn a check off. */
        return value[0] != '\0' ? NULL : "a value that is not empty";
    }
}

static struct words *begin_part(struct command_line *line)
{
    line->parts = resize(line->parts, line->part_count + 1, sizeof *line->parts);
    line->parts[line->part_count] = (struct words){0};
    return &line->parts[line->part_count++];
}

static void take_option(struct command_line *line, struct argument argument, struct error *error)
{
    const enum write_option option = (enum write_option)argument.option;
    const char *name = write_options.specs[option].name;
    struct words *words =
        SET(option) & options_of_a_part ? &line->parts[line->part_count - 1] : &line->run;
    if (words->given & safeguards & SET(option))
        error_set(error, ERROR_USAGE, 0, "--%s can be given only once%s", name,
                  option == OPT_FROM ? " for a target; put --and before the next" : "");
    words->given |= SET(option);
    words->values[option] = line->parts[line->part_count - 1].values[option] = argument.value;
    if (option == OPT_AND)
        (void)begin_part(line);

    /* A value must be good even if a later one takes its place. */
    const char *expected =
        argument.value != NULL
            ? take_value(option, argument.value, &WRITE_ORDER_INIT, &WRITE_REQUEST_INIT, error)
            : NULL;
    if (expected != NULL)
        error_set(error, ERROR_USAGE, 0, "bad --%s '%s': use %s", name, argument.value, expected);
}

static void take_target(struct command_line *line, const char *target)
{
    struct words *part = &line->parts[line->part_count - 1];
    part->targets = grow(part->targets, part->target_count, sizeof *part->targets);
    part->targets[part->target_count++] = target;
}

static void scan(char **arguments, struct command_line *line, struct error *error)
{
    struct scanner scanner = {write_options, arguments, NULL};
    struct argument argument;
    (void)begin_part(line);
    do {
        argument = scanner_next(&scanner, error);
        if (argument.kind == ARGUMENT_OPTION)
            take_option(line, argument, error);
        else if (argument.kind == ARGUMENT_OPERAND)
            take_target(line, argument.value);
    } while (argument.kind != ARGUMENT_END && argument.kind != ARGUMENT_SEPARATOR);
    if (argument.kind == ARGUMENT_END)
        return;

    /* A -- before the targets only ends the options; one after them starts the command. */
    char **rest = scanner.next;
    if (line->parts[line->part_count - 1].target_count > 0 ||
        (line->run.given & SET(OPT_TARGETS_FROM))) {
        line->command = rest;
        return;
    }
    for (char **first = rest; *rest != NULL && (rest == first || strcmp(*rest, "--") != 0); rest++)
        take_target(line, *rest);
    if (*rest != NULL)
        line->command = rest + 1;
}

/* The options that cover a part: its own, and those of the run that mean something for it. */
static struct words words_for(const struct command_line *line, size_t index)
{
    struct words words = line->parts[index];
    option_set shared = line->run.given;
    if (line->part_count > 1 && (words.given & SET(OPT_FROM)))
        shared &= ~SET(OPT_EXEC);
    if (line->part_count > 1 && (words.given & SET(OPT_APPEND)))
        shared &= ~SET(OPT_IF_CHANGED);
    words.given |= shared;
    for (enum write_option option = 0; option < OPT_COUNT; option++)
        if (shared & SET(option))
            words.values[option] = line->run.values[option];
    return words;
}

static bool looks_like_option(const char *word)
{
    return word[0] == '-' && word[1] != '\0';
}

#define AFTER_SEPARATOR \
    "options end at --, so leave that out, and write a TARGET such as -x as ./-x"

static bool check_targets(const struct words *words, struct error *error)
{
    if (words->target_count == 0 && !(words->given & SET(OPT_TARGETS_FROM)))
        return fail(error, ERROR_USAGE, 0, "missing TARGET%s",
                    words->given & SET(OPT_AND) ? ": each side of --and needs one" : "");
    for (size_t i = 0; i < words->target_count; i++) {
        const char *target = words->targets[i];
        if (target[0] == '\0')
            return fail(error, ERROR_USAGE, 0, "TARGET is empty");
        if ((words->given & SET(OPT_RECOVER)) && words->target_count > 1 &&
            (strcmp(target, "force") == 0 || strcmp(target, "discard") == 0))
            return fail(error, ERROR_USAGE, 0,
                        "write --recover=%s, or ./%s for a file of that name", target, target);
    }
    if (words->target_count <= 1 || (words->given & (SET(OPT_FILTER) | SET(OPT_RECOVER))))
        return true;
    for (size_t i = 1; i < words->target_count; i++)
        if (looks_like_option(words->targets[i]))
            return fail(error, ERROR_USAGE, 0, "extra argument '%s': " AFTER_SEPARATOR,
                        words->targets[i]);
    return fail(error, ERROR_USAGE, 0, "extra argument '%s': %s", words->targets[1],
                words->given & SET(OPT_EXEC) ? "the order is TARGET -- COMMAND"
                : (words->given & SET(OPT_LINE)) && words->values[OPT_LINE] == NULL
                    ? "--line takes one TARGET, the line on stdin, and a pattern only as --line=ERE"
                    : "there can be only one TARGET here; for several, use --from=FILE A --and "
                      "--from=FILE B, --from=DIR TARGET, or --filter A B -- COMMAND");
}

static bool reads_stdin(const struct words *part)
{
    return part->values[OPT_FROM] == NULL || strcmp(part->values[OPT_FROM], "-") == 0;
}

/* The last value would hold for every part, and so could lift the guard of another. */
static bool check_parts_agree(const struct command_line *line, struct error *error)
{
    for (size_t i = 0; i < line->part_count; i++) {
        for (enum write_option option = 0; option < OPT_COUNT; option++) {
            const char *own = line->parts[i].values[option];
            const char *last = line->run.values[option];
            if (own != NULL && last != NULL && strcmp(own, last) != 0)
                return fail(error, ERROR_USAGE, 0,
                            "--%s covers the whole run, so it cannot be both '%s' and '%s'",
                            write_options.specs[option].name, own, last);
        }
    }
    return true;
}

static bool check_combination(const struct command_line *line, struct error *error)
{
    size_t readers = 0;
    size_t without_source = 0;
    for (size_t i = 0; i < line->part_count; i++) {
        const struct words words = words_for(line, i);
        if (!write_options_agree(words.given, error) || !check_targets(&words, error))
            return false;
        readers += reads_stdin(&words);
        without_source += words.values[OPT_FROM] == NULL;
    }
    if (readers > 1)
        return fail(
            error, ERROR_USAGE, 0,
            "only one target can take stdin or the output of --exec; give the others --from");

    const bool has_command = line->command != NULL && line->command[0] != NULL;
    const option_set runner = line->run.given & (SET(OPT_EXEC) | SET(OPT_FILTER));
    if (runner != 0 && without_source == 0)
        return fail(error, ERROR_USAGE, 0, "--exec needs a target that has no --from");
    if (runner != 0 && !has_command)
        return fail(error, ERROR_USAGE, 0,
                    "--%s needs a command: the order is TARGET -- COMMAND [ARG]...",
                    write_options.specs[__builtin_ctzll(runner)].name);
    if (runner == 0 && has_command && looks_like_option(line->command[0]))
        return fail(error, ERROR_USAGE, 0, "extra argument '%s': " AFTER_SEPARATOR,
                    line->command[0]);
    return runner != 0 || !has_command ||
           fail(error, ERROR_USAGE, 0, "the command '%s' needs --exec or --filter",
                line->command[0]);
}

static char *marker_line(const char *template, const char *word, const char *name)
{
    const char *place = strstr(template, "{}");
    return text_format("%.*s%s %s%s", (int)(place - template), template, word, name,
                       place + strlen("{}"));
}

static void build_edit(const struct words *words, struct edit_request *edit, struct error *error)
{
    const char *pattern = words->values[OPT_LINE];
    const char *name = words->values[OPT_BLOCK];
    edit->kind = words->given & SET(OPT_LINE) ? EDIT_LINE : name != NULL ? EDIT_BLOCK : EDIT_NONE;
    if (name != NULL) {
        const char *template =
            words->values[OPT_MARKER] != NULL ? words->values[OPT_MARKER] : "# {}";
        edit->begin = marker_line(template, "BEGIN", name);
        edit->end = marker_line(template, "END", name);
    }
    if (pattern == NULL)
        return;
    /* The locale is never set, so patterns match bytes. */
    AUTO_FREE regex_t *compiled = resize(NULL, 1, sizeof *compiled);
    const int fault = regcomp(compiled, pattern, REG_EXTENDED | REG_NEWLINE | REG_NOSUB);
    if (fault == 0) {
        edit->pattern = TAKE(compiled);
        return;
    }
    if (fault == REG_ESPACE)
        memory_exhausted();
    char why[128];
    (void)regerror(fault, compiled, why, sizeof why);
    error_set(error, ERROR_USAGE, 0, "bad --line '%s': %s", pattern, why);
}

#define GIVEN(option) ((words->given & SET(option)) != 0)

static void build_request(const struct words *words, struct write_invocation *invocation,
                          struct write_request *request, struct error *error)
{
    for (enum write_option option = 0; option < OPT_COUNT; option++)
        if (words->values[option] != NULL)
            (void)take_value(option, words->values[option], &invocation->order, request, error);
    if (GIVEN(OPT_OWNER))
        (void)owner_parse_in(invocation->viewpoint.user.accounts, words->values[OPT_OWNER],
                             &request->owner, error);
    build_edit(words, &request->edit, error);

    request->from = words->values[OPT_FROM];
    request->input = GIVEN(OPT_FILTER)    ? INPUT_FILTER
                     : GIVEN(OPT_EXEC)    ? INPUT_EXEC
                     : reads_stdin(words) ? INPUT_STDIN
                                          : INPUT_FILE;
    if (GIVEN(OPT_RECOVER) && words->values[OPT_RECOVER] == NULL)
        request->recovery = RECOVERY_ONLY;
    request->existence = GIVEN(OPT_IF_MISSING)   ? EXISTENCE_IF_MISSING
                         : GIVEN(OPT_NO_CLOBBER) ? EXISTENCE_NO_CLOBBER
                         : GIVEN(OPT_MUST_EXIST) ? EXISTENCE_REQUIRED
                                                 : EXISTENCE_ANY;
    request->append = GIVEN(OPT_APPEND);
    request->if_changed = !request->append && (GIVEN(OPT_IF_CHANGED) || GIVEN(OPT_EXIT_CODE) ||
                                               request->edit.kind != EDIT_NONE);
    request->compares = GIVEN(OPT_MUST_CHANGE);
    request->allow_empty = GIVEN(OPT_ALLOW_EMPTY);
    request->no_pipefail = GIVEN(OPT_NO_PIPEFAIL);
    request->validate = words->values[OPT_VALIDATE];
    request->mode = words->values[OPT_MODE];
    request->parents = GIVEN(OPT_PARENTS);
    request->force = GIVEN(OPT_FORCE);
    request->backup = GIVEN(OPT_BACKUP) || GIVEN(OPT_BACKUP_FILE);
    request->backup_path = words->values[OPT_BACKUP_FILE];
    request->beneath = words->values[OPT_BENEATH];
    request->no_lock = GIVEN(OPT_NO_LOCK);
    request->diff = GIVEN(OPT_DIFF);
    request->stdout_is_taken = GIVEN(OPT_JSON);
}

static void build_run(const struct words *words, struct write_invocation *invocation)
{
    invocation->task = GIVEN(OPT_HELP) ? TASK_HELP : GIVEN(OPT_VERSION) ? TASK_VERSION : TASK_WRITE;
    invocation->help = write_print_help;
    invocation->output = (struct write_output){
        .json = GIVEN(OPT_JSON),
        .verbose = GIVEN(OPT_VERBOSE),
        .quiet = GIVEN(OPT_QUIET),
        .progress = GIVEN(OPT_PROGRESS),
        .diff = GIVEN(OPT_DIFF),
        .exit_code = GIVEN(OPT_EXIT_CODE),
    };
    struct write_order *order = &invocation->order;
    *order = WRITE_ORDER_INIT;
    order->viewpoint = &invocation->viewpoint;
    order->targets_from = words->values[OPT_TARGETS_FROM];
    order->null_separated = GIVEN(OPT_NULL);
    order->verify = words->values[OPT_VERIFY];
    order->on_rollback = words->values[OPT_ON_ROLLBACK];
    order->must_change = GIVEN(OPT_MUST_CHANGE);
    order->keep_going = GIVEN(OPT_KEEP_GOING);
    order->no_sync = GIVEN(OPT_NO_SYNC);
    order->dry_run = GIVEN(OPT_DRY_RUN);
}

void write_options_parse(char **arguments, struct write_invocation *invocation, struct error *error)
{
    struct command_line line = {0};
    scan(arguments, &line, error);
    build_run(&line.run, invocation);

    const char *root = line.run.values[OPT_ROOT];
    const bool builds = invocation->task == TASK_WRITE && error->code == ERROR_NONE &&
                        check_combination(&line, error) && check_parts_agree(&line, error) &&
                        (root != NULL ? viewpoint_in_image(&invocation->viewpoint, root, error)
                                      : viewpoint_of_writer(&invocation->viewpoint, error));
    struct write_order *order = &invocation->order;
    order->parts = resize(NULL, line.part_count, sizeof *order->parts);
    for (size_t i = 0; i < line.part_count; i++) {
        const struct words words = words_for(&line, i);
        struct write_part *part = &order->parts[order->part_count++];
        *part = (struct write_part){WRITE_REQUEST_INIT, words.targets, words.target_count};
        part->request.command = line.command;
        if (builds)
            build_request(&words, invocation, &part->request, error);
    }
    free(line.parts);
}

void write_invocation_release(struct write_invocation *invocation)
{
    struct write_order *order = &invocation->order;
    for (size_t i = 0; i < order->part_count; i++) {
        struct edit_request *edit = &order->parts[i].request.edit;
        if (edit->pattern != NULL)
            regfree(edit->pattern);
        free(edit->pattern);
        free(edit->begin);
        free(edit->end);
        free(order->parts[i].targets);
    }
    free(order->parts);
    viewpoint_release(&invocation->viewpoint);
}
